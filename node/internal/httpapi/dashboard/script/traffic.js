// Rates and latencies, from the difference between two of each member's reports.

const historyMs = 5 * 60_000;
// Outcomes that are the cluster's fault, not the caller's.
const failures = ["internal", "unavailable", "indeterminate", "busy", "unreachable", "stale"];

const traffic = { reports: new Map(), rates: new Map(), samples: [] };

function recordTraffic(status, now) {
  const sample = { time: now, read: 0, write: 0, failed: 0, latencies: { read: new Map(), write: new Map() } };
  const before = traffic.reports;
  traffic.reports = new Map(status.members.filter((m) => m.traffic).map((m) => [m.id, m.traffic]));
  traffic.rates = new Map();
  for (const [id, report] of traffic.reports) {
    const old = before.get(id), seconds = (report.elapsed_ms - old?.elapsed_ms) / 1000;
    if (seconds > 0) traffic.rates.set(id, addReport(sample, report, old, seconds)); // else it is new, or has restarted
  }
  if (traffic.rates.size > 0) traffic.samples = [...traffic.samples.filter((s) => now - s.time <= historyMs), sample];
}

// addReport adds what one member has answered to a sample, and returns its rate.
function addReport(sample, report, old, seconds) {
  let total = 0;
  for (const method of report.methods) {
    const was = old.methods.find((m) => m.name === method.name);
    const kind = ["put", "delete", "incr"].includes(method.name) ? "write" : "read";
    for (const [outcome, count] of Object.entries(method.outcomes)) {
      const rate = Math.max(count - (was?.outcomes[outcome] ?? 0), 0) / seconds;
      sample[failures.includes(outcome) ? "failed" : kind] += rate;
      total += rate;
    }
    const bounds = report.latency_bounds_us, slots = sample.latencies[kind];
    method.latency_counts.forEach((count, i) => {
      const low = (bounds[i - 1] ?? 0) / 1000, high = (bounds[i] ?? bounds.at(-1)) / 1000;
      const added = Math.max(count - (was?.latency_counts[i] ?? 0), 0);
      if (added > 0) slots.set(low, { low, high, count: added + (slots.get(low)?.count ?? 0) });
    });
  }
  return total;
}

// quantile is in milliseconds, and takes a slot's requests to be spread evenly. With none it is undefined.
function quantile(slots, q) {
  const sorted = [...slots.values()].sort((a, b) => a.low - b.low);
  let rank = q * sum(sorted, (s) => s.count);
  for (const { low, high, count } of sorted) {
    if (rank <= count) return low + (high - low) * rank / count;
    rank -= count;
  }
}

const readTone = "#2f7fe0", writeTone = "#8b5cd6";

function showTraffic(now) {
  plot("rate", now, linearAxis, short, [
    { name: "reads", tone: readTone, of: (s) => s.read },
    { name: "writes", tone: writeTone, of: (s) => s.write },
    { name: "failed", tone: "var(--bad)", of: (s) => s.failed },
  ]);
  plot("latency", now, logAxis, duration, [
    { name: "read p50", tone: readTone, of: (s) => quantile(s.latencies.read, 0.5) },
    { name: "p99", tone: "#9cc5f5", of: (s) => quantile(s.latencies.read, 0.99) },
    { name: "write p50", tone: writeTone, of: (s) => quantile(s.latencies.write, 0.5) },
    { name: "p99", tone: "#cdb4f0", of: (s) => quantile(s.latencies.write, 0.99) },
  ]);
}
