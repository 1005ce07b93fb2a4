// A film's measures against each stage's usual values: [10th percentile, median, 90th], or null.

function usualValues(name) {
  return model.record.measures?.[name] ?? [];
}

// The stage whose medians lie closest, with each measure in units of its usual spread.
function nearestStage(answer) {
  const known = STAGES.filter((stage) => model.measures.every((m) => usualValues(m)[stage - 1]));
  if (!known.includes(answer.stage)) return undefined;
  const distance = (stage) =>
    sum(
      model.measures.map((name) => {
        const usual = usualValues(name);
        const spread = sum(usual.filter(Boolean).map(([low, , high]) => high - low)) || 1;
        return ((answer[name] - usual[stage - 1][1]) / spread) ** 2;
      }),
    );
  return known.reduce((best, stage) => (distance(stage) < distance(best) ? stage : best));
}

function disagrees(answer) {
  if (!answer?.nearest) return false;
  return answer.nearest < answer.stage_low || answer.nearest > answer.stage_high;
}

function measuresInWords(answer) {
  const shapes = `As traced, C3 is a ${answer.c3_shape} and C4 a ${answer.c4_shape}.`;
  if (!answer.nearest) {
    return `${shapes} This model's file does not record the usual values of CS${answer.stage}.`;
  }
  const closest = `${shapes} Together the measures are closest to CS${answer.nearest}`;
  if (answer.nearest === answer.stage) return `${closest}.`;
  const where = disagrees(answer) ? "outside its range" : "but within its range";
  return `${closest}: not the network's stage, ${where}.`;
}

function measureChart(name, value) {
  const title = name.replace("c", "C").replaceAll("_", " ");
  const caption = html("figcaption", {}, `${title} `, html("b", {}, value.toFixed(2)));
  const usual = usualValues(name);
  if (!usual.some(Boolean)) return html("figure", {}, caption);

  const values = [value, ...usual.filter(Boolean).flat()];
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const [top, bottom, left, step] = [6, 66, 30, 20];
  const y = (each) => bottom - ((bottom - top) * (each - least)) / (most - least || 1);
  const across = (kind, x1, x2, each) =>
    svg("line", { class: kind, x1, x2, y1: y(each), y2: y(each) });

  const bars = STAGES.flatMap((stage) => {
    const x = left + step * (stage - 0.5);
    const label = svg("text", { x, y: bottom + 15, "text-anchor": "middle" }, stage);
    if (!usual[stage - 1]) return [label];
    const [low, median, high] = usual[stage - 1];
    const [from, middle, to] = usual[stage - 1].map((each) => each.toFixed(2));
    const kind = low <= value && value <= high ? "usual holds" : "usual";
    const place = { x: x - 6, y: y(high), width: 12, height: y(low) - y(high) };
    const words = svg("title", {}, `CS${stage}: ${from} to ${to}, median ${middle}`);
    const bar = svg("rect", { class: kind, ...place }, words);
    return [label, bar, across("median", x - 6, x + 6, median)];
  });
  const axis = [least, most].map((each) => svg("text", { x: 0, y: y(each) + 4 }, each.toFixed(2)));
  axis.push(svg("text", { x: 0, y: bottom + 15 }, "CS"));
  const line = across("value", left, left + 6 * step, value);
  return html("figure", {}, caption, svg("svg", { viewBox: "0 0 152 84" }, ...bars, ...axis, line));
}
