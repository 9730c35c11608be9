// Every summary word against every word of the article.

/** The position of the strongest shade in each of `columns` equal runs, so that no peak falls between pixels. */
function peakOfRun(shades, column, columns) {
  const edge = (n) => Math.floor((n * shades.length) / columns);
  let peak = edge(column);
  for (let n = peak + 1; n < edge(column + 1); n++) if (Math.abs(shades[n]) > Math.abs(shades[peak])) peak = n;
  return peak;
}

function showOverview(result, choose) {
  const [canvas, rows] = [byId("matrix"), result.maps[0].shades];
  const colours = ["--for", "--against"].map((name) =>
    getComputedStyle(canvas).getPropertyValue(name).match(/\w\w/g).map((pair) => parseInt(pair, 16)));
  for (const label of result.words) byId("row-names").append(element("div", {}, label));
  canvas.style.setProperty("--rows", rows.length);

  atEveryWidth(byId("plot"), (width) => {
    const columns = Math.min(result.tokens.length, Math.ceil(width / 2));
    const image = new ImageData(columns, rows.length);
    rows.forEach((shades, word) => {
      for (let column = 0; column < columns; column++) {
        const shade = shades[peakOfRun(shades, column, columns)];
        image.data.set([...colours[shade < 0 ? 1 : 0], (255 * Math.abs(shade)) / FULL_SHADE], 4 * (word * columns + column));
      }
    });
    [canvas.width, canvas.height] = [columns, rows.length];
    canvas.getContext("2d").putImageData(image, 0, 0);
  });

  const cellAt = (event) => {
    const index = (offset, size, cells) => clamp(Math.floor((offset / size) * cells), 0, cells - 1);
    const word = index(event.offsetY, canvas.clientHeight, canvas.height);
    return [word, peakOfRun(rows[word], index(event.offsetX, canvas.clientWidth, canvas.width), canvas.width)];
  };
  const rest = () => (byId("cell").textContent = `${count(rows.length)} words by ${count(result.tokens.length)}`);
  rest();
  canvas.addEventListener("pointerleave", rest);
  canvas.addEventListener("click", (event) => choose(cellAt(event)[0]));
  canvas.addEventListener("pointermove", (event) => {
    const [word, token] = cellAt(event);
    const shade = rows[word][token] / FULL_SHADE;
    byId("cell").textContent = `${quoted(result.tokens[token])} (word ${token}) ${shade < 0 ? "against" : "for"} ` +
      `${quoted(result.words[word])}: about ${Math.round(100 * shade ** 2)}% of the row’s largest value`;
  });
}
