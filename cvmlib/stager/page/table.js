// The table of cases, with its filters and its order.

const filters = find("#filters");
const FILTERS = {
  peak: (item) => answerOf(item)?.may_be_at_peak,
  doubt: (item) => answerOf(item)?.doubt > 0.5,
  disagree: (item) => disagrees(answerOf(item)),
  refused: (item) => item.status !== "ok",
  unchecked: (item) => item.film && !labelOf(item),
};

// A column that `leads` shows the model's answer, and takes that in place of the case.
// Its first click sorts downwards if `descending`, to bring up the cases that need a look.
const COLUMNS = [
  {
    name: "file",
    title: "File",
    value: (item) => item.number,
    cell: (item) => html("a", { href: `#${item.number}` }, item.file),
  },
  {
    name: "stage",
    title: "Model",
    leads: true,
    value: (answer) => answer.stage,
    cell: (answer) => `CS${answer.stage}`,
  },
  {
    name: "range",
    title: "Range",
    leads: true,
    value: (answer) => answer.stage_low + answer.stage_high / 10,
    cell: rangeOf,
  },
  {
    name: "peak",
    title: "May be at peak",
    leads: true,
    descending: true,
    value: (answer) => Number(answer.may_be_at_peak),
    cell: (answer) => (answer.may_be_at_peak ? html("mark", {}, "yes") : "no"),
  },
  {
    name: "doubt",
    title: "Doubt",
    leads: true,
    descending: true,
    value: (answer) => answer.doubt,
    cell: (answer) => percent(answer.doubt),
  },
  {
    name: "own",
    title: "Yours",
    value: (item) => labelOf(item)?.stage,
    cell: (item) => (labelOf(item) ? `CS${labelOf(item).stage}` : ""),
  },
  {
    name: "note",
    title: "Refusal or note",
    descending: true,
    value: (item) => (FILTERS.refused(item) ? 2 : Number(FILTERS.disagree(item))),
    cell: noteOn,
  },
];
const FILE_ORDER = { column: COLUMNS[0], descending: false };
let order = FILE_ORDER;

function noteOn(item) {
  if (FILTERS.refused(item)) return `Refused: ${item.status}`;
  return FILTERS.disagree(item) ? `The measures look like CS${answerOf(item).nearest}` : "";
}

function read(column, part, item) {
  const subject = column.leads ? answerOf(item) : item;
  return subject && column[part](subject);
}

function listedCases() {
  const { name, stage } = filters.elements;
  const plain = (text) => text.normalize().toLowerCase();
  const chosen = Object.keys(FILTERS).filter((key) => filters.elements[key].checked);
  const rows = cases
    .filter((item) => plain(item.file).includes(plain(name.value)))
    .filter((item) => !stage.value || answerOf(item)?.stage === Number(stage.value))
    .filter((item) => chosen.every((key) => FILTERS[key](item)))
    .map((item) => ({ item, value: read(order.column, "value", item) }));
  const sign = order.descending ? -1 : 1;
  const known = rows.filter((row) => row.value !== undefined);
  const unknown = rows.filter((row) => row.value === undefined);
  return [...known.sort((a, b) => sign * (a.value - b.value)), ...unknown].map((row) => row.item);
}

// A stage is recorded as blind only if not even its row was on the screen.
const rowsInView = new IntersectionObserver((entries) => {
  for (const entry of entries.filter((each) => each.isIntersecting)) {
    noteSeen(cases[entry.target.dataset.number - 1], "in the table");
  }
});

function showTable() {
  const columns = COLUMNS.filter((column) => !(isBlind && column.leads));
  const rows = listedCases().map((item) => {
    const cells = columns.map((column) =>
      html("td", { class: column.name }, read(column, "cell", item) ?? ""),
    );
    return html("tr", { "data-number": item.number }, ...cells);
  });
  rowsInView.disconnect();
  find("thead tr").replaceChildren(...columns.map(heading));
  find("tbody").replaceChildren(...rows);
  rows.forEach((row) => rowsInView.observe(row));
  find("#listed").textContent = `Listed: ${rows.length} of ${cases.length}`;
  find("#start").disabled = find("#print-listed").disabled = !rows.length;
  showCounts();
}

function heading(column) {
  const isSorted = column === order.column;
  const button = html("button", {}, column.title);
  button.onclick = ({ detail: clicks }) => {
    order = { column, descending: isSorted ? !order.descending : Boolean(column.descending) };
    showTable();
    if (!clicks) find(`th.${column.name} button`).focus();
  };
  const direction = order.descending ? "descending" : "ascending";
  return html("th", { class: column.name, "aria-sort": isSorted ? direction : "none" }, button);
}

function showCounts() {
  for (const [key, holds] of Object.entries(FILTERS)) {
    filters.elements[key].nextElementSibling.textContent = cases.filter(holds).length;
  }
  const { stage } = filters.elements;
  const chosen = stage.value;
  const options = STAGES.map((each) => {
    const count = cases.filter((item) => answerOf(item)?.stage === each).length;
    return new Option(`CS${each} (${count})`, each);
  });
  stage.replaceChildren(new Option("Any stage", ""), ...options);
  stage.value = chosen;
}
