// The list of texts. It draws one screenful at a time, so thousands of texts cost no more than a few.

const LIST_LENGTH = 20;
const textName = (row) => row.id || `Text ${row.number + 1}`;
const alphabet = new Intl.Collator("en", { numeric: true });
const byNumber = (key) => (a, b) => (a[key] ?? 0) - (b[key] ?? 0);
const doubtfulFirst = (a, b) => byNumber("p")(b, a) || byNumber("fall")(a, b);

const COLUMNS = [
  { head: "Text", order: (a, b) => alphabet.compare(textName(a), textName(b)),
    cell: (row) => element("a", { href: `#${row.number + 1}`, title: textName(row) }, textName(row)) },
  { head: "Verdict", tested: true, order: doubtfulFirst,
    cell: (row) => row.verdict && element("span", { class: badge(row.verdict) }, row.verdict) },
  { head: "p", tested: true, style: "number", order: byNumber("p"), cell: (row) => row.verdict && fixed(row.p, 3) },
  { head: "Fall", tested: true, style: "number", order: byNumber("fall"), cell: (row) => row.verdict && fixed(row.fall) },
  { head: "Tokens read", style: "number", order: (a, b) => a.read / a.total - b.read / b.total,
    cell: (row) => `${count(row.read)} of ${count(row.total)}` },
  { head: "Summary", style: "opening", order: (a, b) => alphabet.compare(a.summary, b.summary), cell: (row) => row.summary },
];

class Corpus {
  constructor(rows) {
    this.rows = [...rows];
    const tested = rows.filter((row) => row.verdict);
    const truthful = tested.filter((row) => row.verdict !== "not shown").length;
    byId("tally").textContent = !tested.length ? "Choose a text to see its explanation."
      : `${count(truthful)} truthful, ${count(tested.length - truthful)} not shown. ` +
        "“Not shown” means that the test could not tell the maps from chance, not that they are false.";

    this.columns = COLUMNS.filter((column) => tested.length || !column.tested);
    this.heads = this.columns.map((column, n) =>
      element("th", { scope: "col", class: column.style ?? "" }, element("button", { click: () => this.sort(n) }, column.head)));
    byId("texts").tHead.append(element("tr", {}, this.heads));
    byId("filter").addEventListener("input", () => this.list(0));
    byId("earlier").addEventListener("click", () => this.list(this.first - LIST_LENGTH));
    byId("later").addEventListener("click", () => this.list(this.first + LIST_LENGTH));
    if (tested.length) this.sort(this.columns.findIndex((column) => column.order === doubtfulFirst));
    else this.list(0);
  }

  sort(column) {
    const sign = this.heads[column].ariaSort === "ascending" ? -1 : 1;
    for (const head of this.heads) head.removeAttribute("aria-sort");
    this.heads[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    this.rows.sort((a, b) => sign * this.columns[column].order(a, b) || a.number - b.number);
    this.list(0);
  }

  list(first) {
    const sought = byId("filter").value.trim().toLowerCase();
    this.matches = this.rows.filter((row) => [textName(row), row.verdict, row.summary].join("\n").toLowerCase().includes(sought));
    this.first = first;
    const shown = this.matches.slice(first, first + LIST_LENGTH);
    byId("texts").tBodies[0].replaceChildren(...shown.map((row) =>
      element("tr", {}, this.columns.map((column) => element("td", { class: column.style ?? "" }, column.cell(row))))));
    byId("range").textContent =
      shown.length ? `${count(first + 1)} to ${count(first + shown.length)} of ${count(this.matches.length)}` : "No text matches.";
    byId("earlier").disabled = first === 0;
    byId("later").disabled = first + LIST_LENGTH >= this.matches.length;
  }

  /** Points the links "Previous" and "Next" at the neighbours of `row`, in the list's present order. */
  linkNeighbours(row) {
    const place = this.matches.indexOf(row);
    for (const [id, neighbour] of [["previous", this.matches[place - 1]], ["next", this.matches[place + 1]]]) {
      if (neighbour) byId(id).href = `#${neighbour.number + 1}`;
      else byId(id).removeAttribute("href");
    }
  }
}
