// The verdict and what it rests on.

const DELETIONS = { unknown: "replaced by <unk>", zero: "replaced by zero vectors", remove: "removed" };

function afterDeleting(test, order, share) {
  const summary = test.rewritten[order]?.[share];
  const overlap = summary ? ` · ROUGE-L ${fixed(summary.rouge)} with the original` : "";
  const parts = (summary?.text || "(empty)").split(/(<unk>)/).map((part, n) => (n % 2 ? element("mark", {}, part) : part));
  return element("div", {},
    element("div", { class: "bar" },
      element("b", {}, lineSample(order), test.orders[order]),
      element("span", { class: "muted" }, `fall ${fixed(test.curves[order][share])}${overlap}`)),
    summary && element("p", { class: "passage", dir: "auto" }, parts));
}

function showScores(test) {
  const heads = ["method", `top ${percent(test.testedShare)}`, "bottom", "area", "p", "truthful"];
  const row = ([method, truthful, fall, least, area, p]) => element("tr", {},
    element("th", { scope: "row" }, method),
    [fixed(fall), fixed(least), fixed(area), fixed(p, 3), truthful ? "yes" : "not shown"].map((cell) => element("td", {}, cell)));
  byId("scores").append(
    element("thead", {}, element("tr", {}, heads.map((head) => element("th", { scope: "col" }, head)))),
    element("tbody", {}, test.scores.map(row)));
}

function showTest(test, showCounterfactual) {
  byId("verdict").hidden = byId("test").hidden = false;
  Object.assign(byId("verdict-word"), { textContent: test.verdict, className: badge(test.verdict) });
  byId("meaning").textContent = test.meaning;
  byId("finding").textContent = test.finding;
  const maps = test.words.length > 1 ? `the ${test.average} average of ${test.words.length} words’ maps` : `the map of word ${test.words[0]}`;
  byId("procedure").textContent = `Tokens are ranked by ${maps}, then ${DELETIONS[test.deletion]}. If the maps are ` +
    "truthful, losing the most important ones hurts the summary more than losing random ones. The small dashes are " +
    "the random deletions behind the verdict.";

  const orders = Object.keys(test.orders);
  byId("curve-key").append(...orders.map((order) => element("span", {}, lineSample(order), test.orders[order])));
  showScores(test);

  let share = test.shares.indexOf(test.testedShare);
  const draw = () => byId("curves").replaceChildren(curvesChart(test, test.shares[share], byId("curves").clientWidth));
  atEveryWidth(byId("curves"), draw);
  choices(byId("shares"), test.shares.map(percent), share, (chosen) => {
    share = chosen;
    byId("rewritten").replaceChildren(...orders.map((order) => afterDeleting(test, order, share)));
    draw();
  });

  byId("counterfactuals").hidden = !test.counterfactuals.length;
  byId("counterfactuals").querySelector("ul").append(...test.counterfactuals.map((each) =>
    element("li", {}, element("button", { click: () => showCounterfactual(each) }, each.note))));
}
