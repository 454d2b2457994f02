// The ring: one band for each rank of owner, and a rim that says how many of a
// partition's owners are up. Neighbouring partitions have unrelated owners, so
// they are drawn sorted by owner, not by number.

const ringHole = 58, ringBands = 138, ringRim = [143, 150];

const ringState = { layout: null, status: null, marked: null };

const conditions = [
  { name: "every owner is up", tone: "var(--good)", holds: (up, n) => up === n },
  { name: "a quorum is up", tone: "var(--warn)", holds: (up, n) => up > n / 2 },
  { name: "below a quorum", tone: "var(--bad)", holds: () => true },
];

async function refreshRing(status) {
  ringState.status = status;
  if (ringState.layout?.seenAt !== status.config_version) {
    ringState.layout = { ...await ask("/v1/ring"), seenAt: status.config_version };
    fillOptions("table", ringState.layout.tables.map((t) => [t.n, `N = ${t.n}`]));
    byId("table").hidden = ringState.layout.tables.length < 2;
  }
  showRing();
}

// polar takes a fraction of a turn, clockwise from the top.
const polar = (radius, turn) => [radius * Math.sin(2 * Math.PI * turn), -radius * Math.cos(2 * Math.PI * turn)].map((n) => n.toFixed(2));

// sector goes by way of its middle, since one SVG arc cannot be a whole circle.
function sector(inner, outer, from, to) {
  const middle = (from + to) / 2, via = (r, sweep, turn) => `A${r} ${r} 0 0 ${sweep} ${polar(r, turn)}`;
  return `M${polar(outer, from)}${via(outer, 1, middle)}${via(outer, 1, to)}L${polar(inner, to)}${via(inner, 0, middle)}${via(inner, 0, from)}Z`;
}

// runs joins the neighbouring arcs that have the same name.
function runs(arcs, nameOf) {
  const joined = [];
  for (const arc of arcs) {
    if (joined.length > 0 && nameOf(joined.at(-1)) === nameOf(arc)) joined.at(-1).to = arc.to;
    else joined.push({ ...arc });
  }
  return joined;
}

function showRing() {
  const { layout, status, marked } = ringState;
  const table = layout?.tables.find((t) => String(t.n) === byId("table").value);
  if (!table) return;
  const isUp = (name) => status.members.some((m) => m.name === name && m.up);
  let total = 0;
  const arcs = table.arcs.map((arc) => ({
    ...arc, from: total, to: total += arc.partitions.length,
    condition: conditions.find((c) => c.holds(arc.owners.filter(isUp).length, arc.owners.length)),
  }));
  const draw = (run, inner, outer, attributes, what) =>
    svg("path", { ...attributes, d: sector(inner, outer, run.from / total, run.to / total) }, svg("title", {}, `${counted(run.to - run.from, "partition")}: ${what}`));

  const ranks = arcs[0].owners.length, thickness = (ringBands - ringHole) / ranks;
  const bands = arcs[0].owners.map((_, rank) => {
    const ownersOf = (arc) => arc.owners.slice(0, rank + 1).join(", then "), inner = ringHole + rank * thickness;
    return runs(arcs, ownersOf).map((run) => {
      const owner = run.owners[rank];
      return draw(run, inner, inner + thickness - 1, { class: isUp(owner) ? "up" : "down", tone: toneOf(status, owner) }, ownersOf(run));
    });
  });
  const rim = runs(arcs, (arc) => arc.condition).map((run) => draw(run, ...ringRim, { tone: run.condition.tone }, run.condition.name));
  const markedArc = table.buckets.includes(marked?.bucket) && arcs.find((arc) => arc.partitions.includes(marked.partition));
  const [cx, cy] = markedArc ? polar(155.5, (markedArc.from + markedArc.partitions.indexOf(marked.partition) + 0.5) / total) : [];
  fill("arcs", bands, rim,
    markedArc && svg("circle", { class: "marker", cx, cy, r: 4 }, svg("title", {}, `The chosen key, in partition ${marked.partition}`)),
    svg("text", { class: "count", y: 0 }, whole(total)),
    svg("text", { class: "caption", y: 17 }, `partitions, N = ${table.n}`));

  const entry = (tone, name, which) =>
    html("div", {}, swatch(tone), `${name}: `, html("b", {}, whole(sum(arcs.filter(which), (arc) => arc.partitions.length))));
  fill("ring-legend",
    html("h3", {}, status.changing ? "Partitions owned now" : "Partitions owned"),
    status.members.map((m) => entry(m.up ? toneOf(status, m.name) : "var(--line)", m.up ? m.name : `${m.name} (down)`, (arc) => arc.owners.includes(m.name))),
    html("h3", {}, "On the rim"),
    conditions.map((c) => entry(c.tone, c.name, (arc) => arc.condition === c)),
    markedArc && html("div", {}, "● the chosen key"));
}
