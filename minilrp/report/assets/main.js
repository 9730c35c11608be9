// Shows the one result, or the list, or the text whose number follows the # in the address.

const rows = JSON.parse(byId("rows").textContent).map((row, number) => ({ ...row, number }));
const corpus = rows.length > 1 ? new Corpus(rows) : null;
const wantedRow = () => (corpus ? rows[Number(location.hash.slice(1)) - 1] : rows[0]);

async function route(event) {
  const row = wantedRow();
  const result = row && (await unpack(row.number));
  if (row !== wantedRow()) return; // the address moved on meanwhile

  byId("corpus").hidden = Boolean(row);
  byId("steps").hidden = !(corpus && row);
  byId("tables").hidden = Boolean(corpus && row);
  const title = !row ? `${count(rows.length)} texts` : corpus ? textName(row) : row.id || `Explained by ${result.method}`;
  document.title = `${title} · minilrp`;
  if (!row) return byId("result").replaceChildren();
  new Explorer(result, title);
  corpus?.linkNeighbours(row);
  if (event) {
    scrollTo(0, 0);
    if (!byId("steps").contains(document.activeElement)) byId("title").focus();
  }
}

const follow = (event) => route(event).catch((error) => {
  Object.assign(byId("failure"), { hidden: false, textContent: `This result cannot be shown: ${error.message}` });
  throw error;
});
addEventListener("hashchange", follow);
follow();
