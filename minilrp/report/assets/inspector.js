// All that is known about one summary word.

// How the ledger's lines end, and the heading under which they are summed.
const LEDGER_GROUPS = [
  ["source words", "source words"], ["summary words", "earlier words"], ["initial states", "initial states"],
  ["padding", "padding"], [" bias", "biases"], [" stabiliser", "stabilisers"],
];

const withSign = (digits) => (Number(digits) > 0 ? `+${digits}` : digits.replace("-", "−"));

/** With as many decimals as give `scale` about `digits` digits, so that a column of figures lines up. */
const atScale = (value, scale, digits) => withSign(fixed(value, clamp(digits - Math.round(Math.log10(scale || 1)), 0, 20)));

/** A name and a number, over a bar of its size against `scale`. */
function amount(name, value, scale, shown, attributes = {}) {
  const style = `--length: ${scale ? (100 * Math.abs(value)) / scale : 0}%`;
  return element(attributes.click ? "button" : "div", { class: "amount", style, title: name, ...attributes },
    element("bdi", {}, name), element("span", {}, shown));
}

const largest = (lines) => Math.max(0, ...lines.map(([, value]) => Math.abs(value)));
const side = (title, lines) =>
  element("div", {}, element("h3", {}, title), lines.length ? lines : element("small", {}, "None to speak of"));

function evidenceLists(result, word, pointAt) {
  const scale = largest(result.evidence[word].flat());
  const list = (kind, lines) => side(`Evidence ${kind}`, lines.map(([token, value]) =>
    amount(result.tokens[token], value, scale, atScale(value, scale, 4), { class: `amount ${kind}`, click: () => pointAt(token) })));
  const [supporting, opposing] = result.evidence[word];
  return element("div", { class: "sides evidence" }, list("for", supporting), list("against", opposing));
}

function ledgerLists(ledger, word, open) {
  const linesOf = (rows) => Object.entries(rows).map(([name, values]) => [name, values[word]]);
  const [entries, routes] = [linesOf(ledger.entries), linesOf(ledger.routes)];
  const groups = new Map();
  for (const [name, value] of entries) {
    const group = LEDGER_GROUPS.find(([ending]) => name.endsWith(ending))?.[1] ?? name;
    groups.set(group, (groups.get(group) ?? 0) + value);
  }
  const rank = ([group]) => LEDGER_GROUPS.findIndex(([, name]) => name === group);
  const sums = [...groups].sort((a, b) => rank(a) - rank(b));
  const scale = largest([...sums, ...entries, ...routes]);
  const rounded = (value) => atScale(value, scale, 3);
  const bars = (lines, shown = rounded) => lines.map(([name, value]) => amount(name, value, scale, shown(value)));
  return [
    element("div", { class: "sides ledger" },
      side(`Where relevance ${rounded(ledger.start[word])} went`, bars(sums)), side("By way of", bars(routes))),
    element("details", open ? { open: "" } : {}, element("summary", {}, "Every line of the ledger"),
      bars(entries, (value) => withSign(value.toExponential(2)))),
  ];
}

function wordTest(test, word) {
  const n = test.words.indexOf(word);
  const fall = n < 0 ? "This word was not tested."
    : `Without its map’s top ${percent(test.testedShare)}, its log-probability falls by ` +
      `${fixed(test.wordFalls[n])} (p\u00a0=\u00a0${fixed(test.wordPs[n], 3)}).`;
  return element("p", { class: "muted" }, fall, " ", test.counterfactuals.find((each) => each.word === word)?.note);
}

function inspect(result, word, pointAt) {
  const pane = byId("inspector");
  const copied = result.copied && Math.round(100 * result.copied[word]);
  const origin = result.copied ? ` · ${copied}% copied, ${100 - copied}% generated` : "";
  pane.replaceChildren(
    element("div", { class: "bar" },
      element("bdi", { class: "word" }, result.labels[word]), element("small", {}, `word ${word}${origin}`)),
    evidenceLists(result, word, pointAt),
    ...(result.ledger ? ledgerLists(result.ledger, word, pane.querySelector("details")?.open) : []),
    ...(result.test ? [wordTest(result.test, word)] : []),
  );
}

/** One sentence on the strongest of `names`, for and against. */
function inWords(subject, supporting, opposing) {
  const list = (names) => names.slice(0, 4).map(quoted).join(", ");
  const parts = [supporting.length && `for ${list(supporting)}`, opposing.length && `against ${list(opposing)}`];
  return `${subject} ${parts.filter(Boolean).join("; ") || "for or against next to nothing"}.`;
}
