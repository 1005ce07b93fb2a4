// The reader's work, which the browser keeps.

const PREFIX = "cvm-review/";
// Each blind page is one rater's, also where it is a copy of another's file.
const LABELS = model.blind ? `label${location.pathname}` : "label";
// What the browser refused to store, as when its storage is blocked or full.
const unkept = new Map();

// An entry a case, read afresh each time, so that two tabs never undo each other's work.
function recall(name) {
  try {
    return unkept.has(name) ? unkept.get(name) : JSON.parse(localStorage.getItem(PREFIX + name));
  } catch {
    return null;
  }
}

function keep(name, value) {
  try {
    localStorage.setItem(PREFIX + name, JSON.stringify(value));
    unkept.delete(name);
  } catch {
    unkept.set(name, value);
    find("#unkept").hidden = false;
  }
}

let isBlind = Boolean(model.blind || recall("blind"));

// The only way to the model's answer, so that no view, order or sheet can have it while blind.
const answerOf = (item) => (isBlind ? undefined : item.answer);

// { stage, saw }, where `saw` is what the reader had been shown when they gave the stage.
const labelOf = (item) => (item.key ? recall(`${LABELS}/${item.key}`) : null);
// Shared by all pages, since an answer that was seen on one still leads on another.
const seenOf = (item) => recall(`seen/${item.key}`) ?? "no";

function noteSeen(item, how) {
  if (answerOf(item) && ![how, "yes"].includes(seenOf(item))) keep(`seen/${item.key}`, how);
}

function setLabel(item, stage) {
  // A stage that was given blind stays so when it is only confirmed.
  if (stage === labelOf(item)?.stage) return;
  keep(`${LABELS}/${item.key}`, stage ? { stage, saw: seenOf(item) } : null);
}

function takeUp(item, stage, saw) {
  keep(`${LABELS}/${item.key}`, { stage, saw });
  // What the reader saw elsewhere would lead a later change of the stage too.
  if (saw !== "no" && seenOf(item) !== "yes") keep(`seen/${item.key}`, saw);
}
