// Moving between the table and the cases, and what each key and button does.

// The address names the open case, so that reloading and the back button both work.
const openCase = () => cases[location.hash.slice(1) - 1];
// The list as it stood when the reader left the table. Staging a case does not reorder it.
let queue = cases;
let lastOpened;

function show() {
  const item = openCase();
  document.body.classList.toggle("blind", isBlind);
  find("#blind").checked = isBlind;
  find("#blind-note").hidden = !isBlind;
  find("#overview").hidden = Boolean(item);
  find("#reading").hidden = !item;
  find("#case").replaceChildren(...(item ? [caseView(item)] : []));
  const readable = cases.filter((each) => each.film);
  find("#progress").textContent = `${readable.filter(labelOf).length} of ${readable.length} checked`;
  if (item) {
    if (!queue.includes(item)) queue = cases;
    find("#position").textContent = `${queue.indexOf(item) + 1} of ${queue.length}`;
    find("tbody").replaceChildren();
    scrollTo(0, 0);
  } else {
    showTable();
    find(`tr[data-number="${lastOpened?.number}"] a`)?.focus();
  }
  lastOpened = item;
}

function open(item) {
  // Only leaving the table is a step in the history, so that "back" returns to it.
  history[openCase() ? "replaceState" : "pushState"](null, "", `#${item?.number ?? ""}`);
  viewer.close();
  show();
}

function review(item) {
  queue = listedCases();
  open(item ?? queue.find(FILTERS.unchecked) ?? queue[0]);
}

const neighbour = (step) => queue[queue.indexOf(openCase()) + step];

function move(step) {
  if (neighbour(step)) open(neighbour(step));
}

// Stage 0 takes the reader's stage back, and stays on the case.
function give(stage) {
  const item = openCase();
  if (!item.film || stage === undefined) return;
  setLabel(item, stage);
  const isLast = !neighbour(1);
  const said = stage ? `CS${stage} for ${item.file}.` : `No stage for ${item.file}.`;
  say(stage && isLast ? `${said} That was the last in the list.` : said);
  open(stage && !isLast ? neighbour(1) : item);
}

function say(words) {
  // A new node starts its fading again.
  find("#said").replaceChildren(html("span", {}, words));
}

function save() {
  saveSheet();
  say(`Saved as reviewed.csv. Stages checked by a person: ${cases.filter(labelOf).length}.`);
}

async function load({ target }) {
  const [file] = target.files;
  const note = find("#loaded");
  note.textContent = await loadSheet(file).catch(
    (error) => `Nothing was taken from ${file.name}: ${error.message}.`,
  );
  note.hidden = false;
  // Otherwise the same file could not be chosen again.
  target.value = "";
  show();
}

function setBlind(blind) {
  isBlind = blind;
  // An order or a filter would give the answers away, and so would a list made by them.
  filters.reset();
  order = FILE_ORDER;
  queue = cases;
  viewer.close();
  find("#said").replaceChildren();
  show();
}

async function printListed() {
  const printout = find("#printout");
  printout.replaceChildren(...listedCases().map(caseView));
  const loaded = (image) => new Promise((done) => (image.onload = image.onerror = done));
  await Promise.all([...printout.querySelectorAll("image")].map(loaded));
  print();
}

function forget() {
  const checked = cases.filter(labelOf);
  if (confirm(`Clear your stages on this page (${checked.length})? Saved sheets are kept.`)) {
    checked.forEach((item) => setLabel(item, 0));
    show();
  }
}

function toggleViewer() {
  const item = openCase();
  if (viewer.open) viewer.close();
  else if (item.film) enlarge(item, item.neck ? "neck" : "film");
}

const TABLE_KEYS = { enter: () => review(), s: save };
const CASE_KEYS = {
  ...Object.fromEntries([0, ...STAGES].map((stage) => [stage, () => give(stage)])),
  // Stepping through with Enter must not replace the reader's own stages.
  enter: () => give((labelOf(openCase()) ?? answerOf(openCase()))?.stage),
  arrowleft: () => move(-1),
  arrowright: () => move(1),
  escape: () => (viewer.open ? viewer.close() : open()),
  s: save,
  t: () => find("#tracing").click(),
  w: () => find("#attention").click(),
  z: toggleViewer,
};

document.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  const action = (openCase() ? CASE_KEYS : TABLE_KEYS)[key];
  const isArrow = key.startsWith("arrow");
  const isTheControls =
    event.target.matches("[type=search], select") ||
    (key === "enter" && event.target.matches("a, button, summary")) ||
    (isArrow && event.target.matches("[type=range]"));
  if (!action || isTheControls || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  // A key that is held down would stage films that nobody has looked at.
  if (isArrow || !event.repeat) action();
};

const BUTTONS = {
  save,
  forget,
  start: () => review(),
  load: () => find("#sheet").click(),
  back: () => open(),
  previous: () => move(-1),
  next: () => move(1),
  "print-case": () => print(),
  "print-listed": printListed,
};
for (const [id, action] of Object.entries(BUTTONS)) {
  find(`#${id}`).onclick = action;
}
// After a click with the mouse, Enter should accept a stage, and not click again.
const blurClicked = ({ target, detail }) => detail && target.closest("button")?.blur();
document.addEventListener("click", blurClicked, { capture: true });
find("#case").onclick = ({ target, detail }) => {
  const button = target.closest("button[value]");
  // The second half of a double click would land on the next film.
  if (button && detail < 2) give(Number(button.value));
};
find("tbody").onclick = (event) => {
  event.preventDefault();
  review(cases[event.target.closest("tr").dataset.number - 1]);
};
find("#blind").onchange = ({ target }) => {
  keep("blind", target.checked);
  setBlind(target.checked);
};
find("#sheet").onchange = load;
filters.oninput = showTable;
filters.onsubmit = (event) => event.preventDefault();

window.onpopstate = () => {
  viewer.close();
  show();
};
window.onbeforeprint = () => {
  if (!openCase()) listedCases().forEach((item) => noteSeen(item, "in the table"));
};
window.onafterprint = () => find("#printout").replaceChildren();
window.onbeforeunload = (event) => {
  if ([...unkept.keys()].some((name) => name.startsWith(LABELS))) event.preventDefault();
};

find("#record").textContent = recordInWords();
find("#data").textContent = model.data;
find("#mix").textContent = model.mix;
find("#coverage").textContent = percent(model.coverage);
find("#blind").disabled = model.blind;
show();
