// What the cluster is mending or moving, and how far it has got.

// The most hints seen waiting since there were last none.
let hintsPeak = 0;

function task(name, kind, state, done, total, detail) {
  const bar = html("div", {});
  bar.style.width = percent(total > 0 ? done / total : 1);
  return html("div", { class: `task ${kind}` },
    html("h3", {}, name), pill(kind, state),
    html("div", { class: "bar", role: "progressbar", "aria-label": name, "aria-valuenow": done, "aria-valuemax": total }, bar),
    faint(detail));
}

function fillTask(name, members) {
  const done = sum(members, (m) => m.filled_partitions), total = sum(members, (m) => m.fill_partitions);
  return total > 0 && task(name, "busy", `${whole(done)} of ${whole(total)} filled`, done, total,
    `${counted(sum(members, (m) => m.counters.records_moved), "record")} moved, in ${size(sum(members, (m) => m.counters.move_bytes))}.`);
}

function showHealing(status) {
  const up = status.members.filter((m) => m.up), everyone = status.members.length;
  const count = (name) => sum(up, (m) => m.counters?.[name]);
  const stalled = up.length < everyone ? "warn" : "busy";

  const hints = sum(up, (m) => m.hints);
  hintsPeak = hints && Math.max(hintsPeak, hints);
  const repaired = up.filter((m) => m.unreachable.length === 0 && m.last_repair_ago_ms !== undefined).length;
  const swept = everyone - status.epoch_held_by.length;

  fill("healing",
    up.filter((m) => m.state === "JOINING").map((m) => fillTask(`${m.name} is joining`, [m])),
    fillTask("Partitions whose owners are changing", up.filter((m) => m.state !== "JOINING")),
    up.filter((m) => m.former_partitions > 0).map((m) => faint(`${m.name} has ${counted(m.former_partitions, "partition")} left to hand over.`)),
    up.filter((m) => m.unsure_partitions > 0).map((m) =>
      task(`${m.name} is refilling what it may have lost`, "warn", `${counted(m.unsure_partitions, "partition")} to go`,
        Math.max(m.partitions - m.unsure_partitions, 0), m.partitions, "It counts for no read in those until it is done.")),
    task("Hints", hints ? stalled : "good", hints ? `${whole(hints)} waiting, ${size(sum(up, (m) => m.hint_bytes))}` : "none waiting", hintsPeak - hints, hintsPeak,
      `Writes kept for an owner that missed them. ${whole(count("hints_stored"))} stored, ${whole(count("hints_delivered"))} delivered, ${whole(count("hints_dropped"))} left to repair.`),
    task("Repair", repaired === everyone ? "good" : stalled, `${repaired} of ${everyone} have compared with all the others`, repaired, everyone,
      `Owners compare their trees. ${counted(count("exchanges"), "exchange")} mended ${counted(count("records_exchanged"), "record")} in ${size(count("exchange_bytes"))}; reads mended ${whole(count("read_repairs"))}.`),
    task(`Epoch ${status.epoch}`, swept === everyone ? "good" : stalled, `${swept} of ${everyone} swept`, swept, everyone,
      `Deleted keys free their space as epochs pass. ${whole(count("records_purged"))} purged.${swept < everyone ? ` Waiting for ${status.epoch_held_by.join(", ")}.` : ""}`),
    faint("Counts are since each member last started."));
}
