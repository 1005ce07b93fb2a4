// What `cvm predict` wrote, and what follows from it.

const STAGES = [1, 2, 3, 4, 5, 6];
const PEAK = 4;

const find = (selector, within = document) => within.querySelector(selector);
const percent = (share) => `${Math.round(100 * share)}%`;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

// Text goes in as nodes, never as markup, so a file's name stays text.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const model = JSON.parse(find("#model").textContent);
const cases = [...document.querySelectorAll("script.case")].map((script, index) => ({
  ...JSON.parse(script.textContent),
  number: index + 1,
}));
for (const item of cases.filter((each) => each.answer)) {
  item.answer.doubt = 1 - item.answer[`p_cs${item.answer.stage}`];
  item.answer.nearest = nearestStage(item.answer);
}

function rangeOf({ stage_low: low, stage_high: high }) {
  return low === high ? `CS${low}` : `CS${low}–${high}`;
}

// From the out-of-fold counts in the model's file: a row for each reference stage.
function recordInWords() {
  const { counts } = model.record;
  if (!counts) {
    return "This model's file does not record how often it is right, nor how often it misses " +
      "the peak. The command “cvm evaluate” measures both.";
  }
  const images = (holds) =>
    sum(counts.flatMap((row, r) => row.filter((_, c) => holds(r + 1, c + 1))));
  const all = images(() => true);
  const right = images((reference, called) => called === reference);
  const close = images((reference, called) => Math.abs(called - reference) <= 1);
  const atPeak = images((reference) => reference === PEAK);
  const later = images((reference, called) => reference === PEAK && called > PEAK);
  const earlier = images((reference, called) => reference === PEAK && called < PEAK);
  const sentences = [
    `On ${all.toLocaleString("en")} images like those it learnt from, the model gave the right ` +
      `stage for ${percent(right / all)}, and was within one stage for ${percent(close / all)}.`,
    atPeak
      ? `It missed the peak (CS4) for ${percent((later + earlier) / atPeak)} of those at peak: ` +
        `of ${atPeak}, it called ${later} later and ${earlier} earlier.`
      : "None was at peak (CS4), so how often it misses the peak is unknown.",
  ];
  if (model.ownMix) sentences.push("That was with its default mix of stages, and not yours.");
  return sentences.join(" ");
}
