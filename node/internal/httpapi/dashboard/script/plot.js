// A line plot of the traffic's samples. Its time axis grows with the history.

const gridLines = 4;

// roundUp returns the first of 1, 2, 5, 10, 20 and so on that is at least n.
function roundUp(n) {
  const power = 10 ** Math.floor(Math.log10(n));
  return [1, 2, 5, 10].find((m) => m * power >= n) * power;
}

function plot(id, now, label, series) {
  const { width, height } = byId(id).getBoundingClientRect();
  const left = 50, right = width - 12, top = 8, bottom = height - 20;
  const samples = traffic.samples.filter((s) => now - s.time <= historyMs);
  const spanMs = [20_000, 60_000, 120_000].find((span) => span >= now - (samples[0]?.time ?? now)) ?? historyMs;
  const values = series.map((line) => samples.map(line.of));
  const step = roundUp((Math.max(0, ...values.flat().filter(Boolean)) || gridLines) / gridLines);
  const x = (time) => right - (right - left) * (now - time) / spanMs;
  const y = (value) => bottom - (bottom - top) * value / (step * gridLines);

  const grid = Array.from({ length: gridLines + 1 }, (_, i) => {
    const ago = spanMs * i / gridLines;
    return [
      svg("line", { x1: left, x2: right, y1: y(step * i), y2: y(step * i) }),
      svg("text", { x: left - 8, y: y(step * i) + 4, "text-anchor": "end" }, i ? label(step * i) : "0"),
      svg("text", { x: x(now - ago), y: height - 3, "text-anchor": "middle" }, i ? `−${ago / 1000} s` : "now"),
    ];
  });
  // A line breaks where it has no value, and where the node was not heard from.
  const trace = (line) => line.map((value, i) => {
    if (value === undefined) return "";
    const joined = line[i - 1] !== undefined && samples[i].time - samples[i - 1].time < patienceMs;
    return `${joined ? "L" : "M"}${x(samples[i].time).toFixed(1)} ${y(value).toFixed(1)}h0`;
  }).join("");
  fill(id, grid, series.map(({ tone }, i) => values[i].some(Boolean) && svg("path", { class: "series", tone, d: trace(values[i]) })));
  fill(`${id}-legend`, series.map(({ name, tone }, i) => {
    const latest = values[i].at(-1);
    return html("span", {}, swatch(tone), `${name} `, html("b", {}, latest === undefined ? "–" : label(latest)));
  }));
}
