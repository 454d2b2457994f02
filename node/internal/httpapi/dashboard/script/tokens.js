// Each token's use, against its rate.

function showTokens(status) {
  const uses = [...Map.groupBy(status.members.flatMap((m) => m.tokens), (use) => use.name)].sort(([a], [b]) => (a < b ? -1 : 1));
  byId("token-card").hidden = uses.length === 0;
  fill("session", status.members.some((m) => m.key_ids.length > 0) && html("a", { href: "/signin" }, "Sign out"));
  const number = { class: "number" };
  fill("tokens",
    html("tr", {}, html("th", {}, "Token"), ["Requests/s", "On the busiest member", "Rate", "Throttled"].map((name) => html("th", number, name))),
    uses.map(([name, members]) => {
      const busiest = Math.max(...members.map((use) => use.used)), rate = members[0].rate;
      return html("tr", { "data-token": name },
        html("td", {}, html("b", {}, name), " ", rate > 0 && busiest >= 0.8 * rate && pill("warn", busiest >= rate ? "at its rate" : "near its rate")),
        [whole(sum(members, (use) => use.used)), whole(busiest), rate > 0 ? whole(rate) : "none", whole(sum(members, (use) => use.throttled))]
          .map((text) => html("td", number, text)));
    }));
}
