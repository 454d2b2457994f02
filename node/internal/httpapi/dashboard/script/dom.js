// Elements, and figures as text. A string that is given as a child becomes a
// text node, so nothing from the cluster is ever parsed as HTML.

const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter(Boolean);

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "tone") element.style.setProperty("--tone", value);
    else element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

const html = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// fill leaves alone what has not changed, so a selection or a tooltip outlasts a refresh.
function fill(id, ...children) {
  const parent = byId(id), next = parent.cloneNode(false);
  next.append(...present(children));
  if (!next.isEqualNode(parent)) parent.replaceChildren(...next.childNodes);
}

// fillOptions keeps the choice, if it is still there.
function fillOptions(id, options) {
  const select = byId(id), chosen = select.value;
  fill(id, options.map(([value, label]) => html("option", { value }, label)));
  if (options.some(([value]) => String(value) === chosen)) select.value = chosen;
}

const pill = (kind, text) => html("span", { class: `pill ${kind}` }, text);
const swatch = (tone) => html("span", { class: "swatch", tone });
const faint = (...children) => html("p", { class: "faint" }, children);

// The status gives 64-bit numbers as strings.
const sum = (items, figure) => items.reduce((total, item) => total + Number(figure(item) ?? 0), 0);

const whole = (n) => Math.round(n).toLocaleString("en-US");
const short = (n) => Number(n).toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const counted = (n, noun) => `${whole(n)} ${noun}${Number(n) === 1 ? "" : "s"}`;
const percent = (fraction) => `${(100 * fraction).toFixed(1)}%`;

function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  const scaled = bytes / 1024 ** power;
  return `${scaled.toFixed(power > 0 && scaled < 10 ? 1 : 0)} ${units[power]}`;
}

function duration(ms) {
  const [unit, length] = [["h", 3600e3], ["min", 60e3], ["s", 1e3]].find(([, length]) => ms >= length) ?? ["ms", 1];
  return `${Number((ms / length).toPrecision(2))} ${unit}`;
}

// visible escapes the characters that would hide, or would reorder their neighbours.
const visible = (text) => text.replace(/(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);

const escapedBytes = (base64) => atob(base64).replace(/[^ -[\]-~]/g, (c) => `\\x${c.charCodeAt(0).toString(16).padStart(2, "0")}`);

const patienceMs = 10_000;

// ask returns one of the API's documents, or throws its message.
async function ask(path) {
  const reply = await fetch(path, { headers: { Accept: "application/json" }, signal: AbortSignal.timeout(patienceMs) });
  const body = await reply.json();
  if (!reply.ok) throw Object.assign(new Error(body.message), { status: reply.status });
  return body;
}
