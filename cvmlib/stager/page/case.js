// One case, for the screen and for paper.

function caseView(item) {
  const view = find("#case-template").content.firstElementChild.cloneNode(true);
  const answer = answerOf(item);
  noteSeen(item, "yes");
  find("h2", view).textContent = item.file;
  find("footer span", view).textContent = recordInWords();
  const parts = ["film", "neck"].filter((part) => item[part]);
  find(".pictures", view).append(...parts.map((part) => pictureButton(item, part)));
  find(".verdict", view).append(...verdict(item));
  if (item.film) addLabel(view, labelOf(item), answer);
  else find(".stages", view).remove();
  if (answer) addAnswer(view, answer);
  return view;
}

function pictureButton(item, part) {
  const button = html("button", { class: part, title: "Enlarge" }, picture(item, part));
  button.onclick = () => enlarge(item, part);
  return button;
}

function verdict(item) {
  if (item.status !== "ok") return [html("strong", {}, "Refused: "), `${item.status}.`];
  const answer = answerOf(item);
  if (!answer) return ["Blind: the model's answer is hidden."];
  return [
    html("strong", {}, `Model: CS${answer.stage}, ${answer.group}.`),
    ` Range ${rangeOf(answer)}. `,
    answer.may_be_at_peak ? html("mark", {}, "May be at peak") : "",
  ];
}

function addLabel(view, label, answer) {
  for (const button of view.querySelectorAll(".stages button")) {
    button.setAttribute("aria-pressed", Number(button.value) === label?.stage);
  }
  find(".own", view).textContent = label ? `Your stage: CS${label.stage}` : "Not checked yet";
  find(".clear", view).hidden = !label;
  if (answer) {
    const accept = { hidden: false, value: answer.stage, textContent: `Accept CS${answer.stage}` };
    Object.assign(find(".accept", view), accept);
  }
}

function addAnswer(view, answer) {
  for (const stage of STAGES) {
    const share = percent(answer[`p_cs${stage}`]);
    const isInRange = answer.stage_low <= stage && stage <= answer.stage_high;
    const look = { class: isInRange ? "chance in-range" : "chance", style: `--share: ${share}` };
    find(`.stages [value="${stage}"]`, view).append(html("span", look, share));
  }
  if (disagrees(answer)) {
    const textContent =
      `The measures and the network disagree: the tracing looks like CS${answer.nearest}, ` +
      `outside the range ${rangeOf(answer)}. Check the tracing and the stage.`;
    Object.assign(find(".disagreement", view), { hidden: false, textContent });
  }
  find(".measures", view).hidden = false;
  find(".summary", view).textContent = measuresInWords(answer);
  find(".legend", view).hidden = !model.record.measures;
  find(".charts", view).append(...model.measures.map((name) => measureChart(name, answer[name])));
}
