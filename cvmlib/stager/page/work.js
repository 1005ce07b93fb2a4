// The reader's work: kept in the browser, and handed to a rater.

// A blind copy has no answers to show, and keeps its rater's work apart from anyone else's.
const copyName = document.documentElement.dataset.copy;
const PREFIX = `cvm-review/${copyName ?? "own"}/`;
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

let isBlind = Boolean(copyName || recall("blind"));

// The only way to the model's answer, so that no view, order or sheet can have it while blind.
const answerOf = (item) => (isBlind ? undefined : item.answer);

// { stage, saw }, where `saw` is what the reader had been shown when they gave the stage.
const labelOf = (item) => (item.key ? recall(`label/${item.key}`) : null);
const seenOf = (item) => recall(`seen/${item.key}`) ?? "no";

function noteSeen(item, how) {
  if (answerOf(item) && ![how, "yes"].includes(seenOf(item))) keep(`seen/${item.key}`, how);
}

function setLabel(item, stage) {
  // A stage that was given blind stays so when it is only confirmed.
  if (stage === labelOf(item)?.stage) return;
  keep(`label/${item.key}`, stage ? { stage, saw: seenOf(item) } : null);
}

function takeUp(item, stage, saw) {
  keep(`label/${item.key}`, { stage, saw });
  // What the reader saw elsewhere would lead a later change of the stage too.
  if (saw !== "no" && seenOf(item) !== "yes") keep(`seen/${item.key}`, saw);
}

function saveBlindCopy() {
  const name = crypto.getRandomValues(new Uint32Array(2)).join("-");
  const blindCases = cases.map(({ answer, ...rest }) => {
    const data = JSON.stringify(rest).replaceAll("<", "\\u003c");
    return html("script", { type: "application/json", class: "case" }, data).outerHTML;
  });
  const opening = `<!doctype html><html lang="en" data-copy="${name}">`;
  download("blind.html", [opening, document.head.outerHTML, emptyPage, ...blindCases]);
}

function download(name, parts) {
  const href = URL.createObjectURL(new Blob(parts));
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
