// The verdict on the cluster, and the tables of its members and buckets.

// No red, amber or green: those say how things are.
const memberTones = ["#2f7fe0", "#17b3c1", "#8b5cd6", "#e06fb0", "#35507a", "#b08968", "#93b8f0", "#0d7680"];

function toneOf(status, name) {
  const i = status.members.findIndex((m) => m.name === name);
  return i < 0 ? "var(--faint)" : memberTones[i] ?? `hsl(${180 + (i * 47) % 150} 55% ${40 + (i % 3) * 12}%)`;
}

function showVerdict(kind, title, lines) {
  byId("summary").className = `card ${kind}`;
  document.title = `Shoal: ${title}`;
  fill("verdict", html("h1", {}, title), html("ul", {}, lines));
}

// A change brings a note or two from every member.
const shownNotes = 3;

function showSummary(status) {
  const down = status.members.filter((m) => !m.up), total = status.members.length;
  const lines = [
    ...status.problems.map((text) => html("li", {}, visible(text))),
    ...status.notes.slice(0, shownNotes).map((text) => html("li", { class: "faint" }, visible(text))),
    status.notes.length > shownNotes && html("li", { class: "faint" }, html("a", { href: "/v1/status" }, `and ${status.notes.length - shownNotes} more`)),
  ];
  if (down.length > 0) showVerdict("bad", `${down.length} of ${counted(total, "member")} ${down.length === 1 ? "is" : "are"} down`, lines);
  else if (status.problems.length > 0) showVerdict("warn", "An operator is needed", lines);
  else if (status.changing) showVerdict("busy", "Members are changing", lines);
  else showVerdict("good", "Healthy", [html("li", { class: "faint" }, "Nothing needs an operator."), lines]);

  const figure = (value, label) => html("div", {}, html("b", {}, value), faint(label));
  fill("figures",
    figure(`${total - down.length} / ${total}`, "members up"),
    figure(traffic.rates.size ? short(Math.round(sum([...traffic.rates.values()], Number))) : "–", "requests a second"),
    figure(short(sum(status.members, (m) => m.keys)), "copies of keys"),
    figure(size(sum(status.members, (m) => m.disk_bytes)), "on disk"));
  fill("where", `cluster ${status.cluster}, as seen from ${status.node}`);
}

function healthOf(m) {
  if (m.state === "LOST") return pill("bad", "lost");
  if (!m.up) return pill("bad", "down");
  if (m.disk_full) return pill("bad", "disk full");
  if (m.state !== "ACTIVE") return pill("busy", m.state.toLowerCase());
  if (m.unsure_partitions > 0) return pill("warn", "refilling");
  if (m.overloaded) return pill("warn", "overloaded");
  if (m.problems.length > 0) return pill("warn", "needs care");
  return pill("good", "up");
}

const memberFigures = {
  "Keys": (m) => (m.counting ? "counting" : whole(m.keys)),
  "Tombstones": (m) => (m.counting ? "counting" : whole(m.tombstones)),
  "Disk": (m) => size(m.disk_bytes),
  "Requests/s": (m) => (traffic.rates.has(m.id) ? whole(traffic.rates.get(m.id)) : "–"),
  "Hints": (m) => whole(m.hints),
  "Last repair": (m) => (m.last_repair_ago_ms === undefined ? "not yet" : `${duration(Math.max(m.last_repair_ago_ms, 1000))} ago`),
  "Up for": (m) => (m.traffic ? duration(m.traffic.elapsed_ms) : "–"),
};

function showMembers(status) {
  const names = Object.keys(memberFigures), number = { class: "number" };
  fill("members",
    html("tr", {}, ["Member", "Health", "Address", "Zone"].map((name) => html("th", {}, name)), ["Share", ...names].map((name) => html("th", number, name))),
    status.members.map((m) => html("tr", { "data-member": m.name },
      html("td", {}, swatch(toneOf(status, m.name)), html("b", {}, m.name)),
      html("td", {}, healthOf(m)),
      html("td", { class: "mono" }, m.address),
      html("td", {}, m.zone || "–"),
      html("td", number, percent(m.share)),
      m.up
        ? names.map((name) => html("td", number, memberFigures[name](m)))
        : html("td", { class: "reason number", colspan: names.length }, visible(m.error)))));
}

function quotaOf(b) {
  if (Number(b.max_bytes) === 0) return "–";
  const used = b.bytes / b.max_bytes;
  return pill(used >= 0.95 ? "bad" : used >= 0.8 ? "warn" : "good", `${percent(used)} of ${size(b.max_bytes)}`);
}

function showSizes(status) {
  const number = { class: "number" };
  fill("buckets",
    html("tr", {}, html("th", {}, "Bucket"), ["Replicas", "Keys", "Size", "Quota"].map((name) => html("th", number, name))),
    status.buckets.map((b) => html("tr", { "data-bucket": b.name },
      html("td", {}, html("b", {}, b.name)),
      [b.n, whole(b.keys), `${b.estimated ? "about " : ""}${size(b.bytes)}`, quotaOf(b)].map((cell) => html("td", number, cell)))));
}
