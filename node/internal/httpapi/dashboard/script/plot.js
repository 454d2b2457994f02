// A line plot of the traffic's samples. Its time axis grows with the history.

const steps = 4;

// roundUp returns the first of 1, 2, 5, 10, 20 and so on that is at least n.
function roundUp(n) {
  const power = 10 ** Math.floor(Math.log10(n));
  return [1, 2, 5, 10].find((m) => m * power >= n) * power;
}

// An axis has ticks, and gives each value a height from 0 to 1.
function linearAxis(values) {
  const step = roundUp((Math.max(0, ...values) || steps) / steps);
  return { ticks: Array.from({ length: steps + 1 }, (_, i) => step * i), heightOf: (value) => value / (step * steps) };
}

// On logAxis one slow second does not flatten all the others.
function logAxis(values) {
  const powers = values.map(Math.log10), low = Math.floor(Math.min(0, ...powers)), high = Math.ceil(Math.max(1, ...powers));
  return { ticks: Array.from({ length: high - low + 1 }, (_, i) => 10 ** (low + i)), heightOf: (value) => (Math.log10(value) - low) / (high - low) };
}

function plot(id, now, axisOf, label, series) {
  const { width, height } = byId(id).getBoundingClientRect();
  const left = 58, right = width - 12, top = 8, bottom = height - 20;
  const samples = traffic.samples.filter((s) => now - s.time <= historyMs);
  const spanMs = [20_000, 60_000, 120_000].find((span) => span >= now - (samples[0]?.time ?? now)) ?? historyMs;
  const values = series.map((line) => samples.map(line.of));
  const axis = axisOf(values.flat().filter(Boolean));
  const x = (time) => right - (right - left) * (now - time) / spanMs;
  const y = (value) => bottom - (bottom - top) * axis.heightOf(value);

  const grid = axis.ticks.map((tick) => [
    svg("line", { x1: left, x2: right, y1: y(tick), y2: y(tick) }),
    svg("text", { x: left - 8, y: y(tick) + 4, "text-anchor": "end" }, label(tick)),
  ]);
  const times = Array.from({ length: steps + 1 }, (_, i) => spanMs * i / steps)
    .map((ago) => svg("text", { x: x(now - ago), y: height - 3, "text-anchor": "middle" }, ago ? `−${ago / 1000} s` : "now"));
  // A line breaks where it has no value, and where the node was not heard from.
  const trace = (line) => line.map((value, i) => {
    if (value === undefined) return "";
    const joined = line[i - 1] !== undefined && samples[i].time - samples[i - 1].time < patienceMs;
    return `${joined ? "L" : "M"}${x(samples[i].time).toFixed(1)} ${y(value).toFixed(1)}h0`;
  }).join("");
  fill(id, grid, times, series.map(({ tone }, i) => values[i].some(Boolean) && svg("path", { class: "series", tone, d: trace(values[i]) })));
  fill(`${id}-legend`, series.map(({ name, tone }, i) => {
    const latest = values[i].at(-1);
    return html("span", {}, swatch(tone), `${name} `, html("b", {}, latest === undefined ? "–" : label(latest)));
  }));
}
