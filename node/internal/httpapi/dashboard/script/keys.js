// The key browser: a page of keys, and every copy of the chosen one.

// The page and the key are the paths last asked for, so an answer that comes late is dropped.
const browsing = { page: null, key: null, census: null, listedAt: 0 };

// A listing is a scan, so it is repeated only when the number of keys has changed, and not often.
const relistMs = 3000;

const keyText = (item) => (item.key === undefined ? escapedBytes(item.key_base64) : visible(item.key).replaceAll("\n", "\\n").replaceAll("\t", "\\t"));

function refreshKeys(status, now) {
  const before = byId("bucket").value;
  fillOptions("bucket", status.buckets.map((b) => [b.name, b.name]));
  if (!before) byId("bucket").value = "default";
  const census = status.members.map((m) => `${m.keys}/${m.tombstones}`).join();
  if (byId("bucket").value !== before) search();
  else if (census !== browsing.census && now - browsing.listedAt >= relistMs) showKeys(browsing.page);
  else return;
  Object.assign(browsing, { census, listedAt: now });
}

function search() {
  const query = new URLSearchParams({ prefix: byId("prefix").value });
  showKeys(`/v1/kv/${encodeURIComponent(byId("bucket").value)}?${query}`);
}

async function showKeys(path) {
  if (browsing.page !== path) byId("keys").scrollTop = 0;
  browsing.page = path;
  // Below a quorum is when a look matters most, so ask again for less.
  const page = await ask(path)
    .catch(async () => ({ ...await ask(`${path}&level=one`), partial: true }))
    .catch((error) => ({ error }));
  if (browsing.page !== path) return;
  const next = page.links?.next?.replace("&level=one", "");
  byId("more").hidden = !next;
  byId("more").onclick = () => showKeys(next);
  fill("keys",
    page.partial && faint("A quorum did not answer, so recent keys may be missing."),
    page.error ? faint(visible(page.error.message)) : page.keys.map(keyButton),
    page.keys?.length === 0 && faint(next ? "Only deleted keys on this page." : "No keys."));
}

function keyButton(item) {
  const button = html("button", { title: keyText(item), "data-path": item.links.inspect }, keyText(item));
  if (item.links.inspect === browsing.key) button.setAttribute("aria-current", "true");
  button.onclick = () => {
    byId("keys").querySelector("[aria-current]")?.removeAttribute("aria-current");
    button.setAttribute("aria-current", "true");
    browsing.key = item.links.inspect;
    refreshCopies();
  };
  return button;
}

async function refreshCopies() {
  const path = browsing.key;
  if (!path) return;
  const found = await ask(path).catch((error) => ({ error }));
  if (browsing.key !== path) return;
  ringState.marked = found;
  showRing();
  if (found.error) return fill("copies", faint(visible(found.error.message)));

  const owners = found.copies.filter((c) => !c.hint_for), answered = owners.filter((c) => !c.error);
  const states = new Set(answered.map((c) => c.versions.map((v) => v.dot).join()));
  const siblings = Math.max(0, ...answered.map(valueCount));
  fill("copies",
    html("div", { class: "heading" },
      html("h3", { class: "mono" }, keyText(found)),
      states.size > 1 ? pill("warn", "the owners differ") : answered.length > 1 && pill("good", `${answered.length} owners agree`),
      answered.length < owners.length && pill("bad", `${owners.length - answered.length} of ${owners.length} did not answer`),
      siblings > 1 && pill("warn", `${siblings} siblings`),
      html("span", { class: "faint" }, `partition ${found.partition} · `, html("a", { href: found.links.value }, "open the value"))),
    html("div", { class: "copies" }, found.copies.map(copyCard)));
}

const expired = (version) => Date.parse(version.expires) < Date.now();

// The parts of a counter are one value.
const valueCount = (copy) => new Set(copy.versions.filter((v) => !v.tombstone && !expired(v)).map((v) => v.counter ?? v.dot)).size;

function copyCard(copy) {
  let role = pill("", "owner");
  if (copy.hint_for) role = pill("busy", `hint for ${copy.hint_for}`);
  else if (copy.error) role = pill("bad", "no answer");
  else if (copy.unsure) role = pill("warn", "may have lost data");
  return html("div", { class: copy.hint_for ? "copy hint" : "copy" },
    html("div", { class: "heading" }, html("h3", {}, swatch(toneOf(ringState.status, copy.member)), copy.member), role),
    copy.versions.length > 0 ? copy.versions.map(versionBlock) : faint(visible(copy.error ?? "It holds nothing.")));
}

function versionBlock(v) {
  const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
  const text = v.value === undefined ? escapedBytes(v.value_base64 ?? "") : visible(v.value);
  const facts = [
    v.counter ? "part of a counter" : !v.tombstone && size(v.bytes), v.content_type && visible(v.content_type), when(v.written),
    v.expires && `${expired(v) ? "expired" : "expires"} ${when(v.expires)}`,
  ];
  return html("div", { title: `dot ${v.dot}` },
    v.tombstone ? pill("", "deleted") : html("pre", {}, text, v.truncated && "…"),
    faint(present(facts).join(" · ")));
}
