// One result. Pointing at a summary word previews its map; clicking or tabbing to it keeps it.

const HINT = "Point at a word for its evidence, click to keep it. Point at the article to see what a word influenced.";

/** The word to open with: of those that are no mere punctuation, the one whose map has the most to show. */
function richestWord(result) {
  const colour = (shades) => shades.reduce((sum, shade) => sum + Math.abs(shade), 0);
  const riches = result.words.map((word, n) => (/[\p{L}\p{N}]{4}/u.test(word) ? colour(result.shades[0][n]) : 0));
  return riches.indexOf(Math.max(...riches));
}

class Explorer {
  constructor(result, title) {
    this.result = result;
    byId("result").replaceChildren(byId("result-template").content.cloneNode(true));
    byId("title").textContent = title;
    Object.assign(byId("read"), { textContent: result.read }).classList.toggle("partial", result.partial);

    this.summary = new Passage(byId("summary"), result.summary);
    this.article = new Passage(byId("article"), result.article, result.partial);
    this.second = null; // the article again, made when a second map is first asked for
    this.secondMap = 0;
    this.token = 0;
    this.wireSummary();
    this.wireArticle(this.article);
    this.wireKeys();
    this.pointAt(null);

    // A word that the user asked about comes first.
    const [asked] = result.test?.words.length === 1 ? result.test.words : Object.keys(result.against).map(Number);
    this.choose(asked ?? richestWord(result));
    if (result.maps.length > 1) {
      byId("beside").append(element("span", {}, "Beside it"));
      choices(byId("beside"), ["nothing", ...result.maps.slice(1)], 0, (map) => this.compare(map));
    }
    showOverview(result, (word) => this.jumpTo(word));
    if (result.test) showTest(result.test, (each) => this.jumpTo(each.word, each.deleted));
  }

  wireSummary() {
    const { summary, result } = this;
    summary.spans.forEach((span, word) => {
      filled(span, { role: "button", tabindex: 0, "aria-pressed": false }, []);
      if (result.copied) span.style.setProperty("--copied", `${100 * result.copied[word]}%`);
      if (word in result.against) Object.assign(span, { title: result.labels[word] }).classList.add("contrasted");
    });
    summary.node.classList.toggle("pointer", Boolean(result.copied));
    byId("copy-key").hidden = !result.copied;
    summary.on("pointerover", (word) => this.show(word));
    summary.on("focusin", (word) => this.choose(word));
    summary.on("click", (word) => this.choose(word));
    summary.node.addEventListener("pointerleave", () => this.show(this.chosen));
  }

  wireArticle(passage) {
    passage.on("pointerover", (token) => this.pointAt(token));
    passage.node.addEventListener("pointerleave", (event) => event.pointerType === "touch" || this.pointAt(null));
  }

  wireKeys() {
    const { summary, article } = this;
    summary.on("keydown", (word, event) => {
      if (event.key === " ") event.preventDefault(); // a button's key, not the page's
      summary.spans[summary.step(word, event)]?.focus();
    });
    article.node.addEventListener("keydown", (event) => {
      const token = article.step(this.token, event);
      if (token !== null) this.goToToken(token);
    });
    article.node.addEventListener("blur", () => this.pointAt(null));
    byId("skip").addEventListener("click", () => article.node.focus());
  }

  choose(word) {
    const { summary, result } = this;
    summary.spans[this.chosen]?.setAttribute("aria-pressed", false);
    summary.spans[word].setAttribute("aria-pressed", true);
    this.chosen = word;
    this.pointAt(null);
    this.article.mark("deleted", []);
    this.show(word);
    reveal(summary.node, summary.spans[word]);
    const names = result.evidence[word].map((lines) => lines.map(([token]) => result.tokens[token]));
    byId("spoken").textContent = inWords(`${quoted(result.labels[word])} has evidence`, ...names);
  }

  jumpTo(word, deleted = []) {
    this.summary.spans[word].focus({ preventScroll: true });
    this.choose(word);
    this.article.mark("deleted", deleted);
    document.querySelector(".explorer").scrollIntoView({ block: "start" });
  }

  /** Paints one summary word's map. */
  show(word) {
    const { result, article, secondMap } = this;
    this.summary.mark("pointed", [word]);
    article.paint(result.shades[0][word]);
    byId("own-name").textContent = `${result.method} for ${quoted(result.labels[word])}`;
    if (secondMap) {
      this.second.paint(result.shades[secondMap][word]);
      // Only the first map is contrastive.
      byId("second-name").textContent = `${result.maps[secondMap]} for ${quoted(result.words[word])}`;
    }
    byId("row-mark").style.setProperty("--chosen", word);
    if (word !== this.shown) inspect(result, word, (token) => this.goToToken(token));
    this.shown = word;
    const [strongest] = result.evidence[word].flat();
    if (strongest) reveal(byId("articles"), article.spans[(this.token = strongest[0])]);
  }

  compare(map) {
    if (map && !this.second) {
      this.second = new Passage(byId("second-article"), this.result.article, this.result.partial);
      this.wireArticle(this.second);
    }
    this.secondMap = map;
    byId("second").hidden = !map;
    byId("articles").classList.toggle("two", map > 0);
    this.show(this.chosen);
  }

  goToToken(token) {
    this.pointAt(token);
    reveal(byId("articles"), this.article.spans[token]);
  }

  /** Paints on the summary what one source token influenced; null clears that. */
  pointAt(token) {
    const { result } = this;
    const column = result.shades[0].map((row) => (token === null ? 0 : row[token]));
    this.summary.paint(column);
    for (const passage of [this.article, this.second]) passage?.mark("pointed", token === null ? [] : [token]);
    this.token = token ?? this.token;
    const swayed = (sign) => [...column.keys()]
      .filter((word) => sign * column[word] > FULL_SHADE / 10)
      .sort((a, b) => sign * (column[b] - column[a]))
      .map((word) => result.labels[word]);
    byId("influence").textContent =
      token === null ? HINT : inWords(`${quoted(result.tokens[token])} in the article speaks`, swayed(1), swayed(-1));
  }
}
