// The loop that keeps the page fresh. It has one round under way at a time, and
// none while the page is hidden, since each asks every member.

const refreshMs = 1000;

async function refresh() {
  let status;
  try {
    status = await ask("/v1/status");
  } catch (error) {
    if (error.status === 401) return location.assign("/signin");
    byId("main").className = "stale";
    return showVerdict("bad", "This node gives no status", html("li", {}, `${visible(error.message)}. Trying again; any other member has a dashboard too.`));
  }
  const now = performance.now();
  byId("main").className = "";
  recordTraffic(status, now);
  showSummary(status);
  showMembers(status);
  showTokens(status);
  showTraffic(now);
  showHealing(status);
  showSizes(status);
  refreshKeys(status, now);
  await Promise.allSettled([refreshRing(status), refreshCopies()]);
}

async function start() {
  byId("bucket").onchange = byId("prefix").oninput = search;
  byId("table").onchange = showRing;
  addEventListener("resize", () => showTraffic(performance.now()));
  for (;;) {
    const pause = new Promise((resolve) => setTimeout(resolve, refreshMs));
    if (!document.hidden) await refresh().catch(reportError);
    await pause;
  }
}
