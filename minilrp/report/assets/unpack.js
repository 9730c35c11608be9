// The other end of packing.py. A result stays packed until it is opened.

const FULL_SHADE = 127;

/** The JSON that a script element holds, and the bytes that follow it. */
async function inflate(id) {
  const text = atob(byId(id).textContent);
  const packed = new Uint8Array(text.length).map((_, n) => text.charCodeAt(n));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const lineEnd = bytes.indexOf(10);
  return [JSON.parse(new TextDecoder().decode(bytes.subarray(0, lineEnd))), new Int8Array(bytes.buffer, lineEnd + 1)];
}

const parsed = document.readyState === "loading" && new Promise((done) => addEventListener("DOMContentLoaded", done));

async function unpack(number) {
  await parsed;
  const [result, cells] = await inflate(`packed-${number}`);
  const tokensOf = (pieces) => pieces.filter((_, n) => n % 2);
  const [words, tokens] = [tokensOf(result.summary), tokensOf(result.article)];
  let used = 0;
  const withShades = (map, width) => ({ ...map, shades: words.map(() => cells.subarray(used, (used += width))) });
  return {
    ...result,
    words,
    tokens,
    maps: result.maps.map((map) => withShades(map, tokens.length)),
    earlier: result.earlier && withShades(result.earlier, words.length),
  };
}

/** The relevance for these summary words together. It is linear, so their maps add up. */
function summed(map, words) {
  const values = new Float64Array(map.shades[0].length);
  for (const word of words) {
    map.shades[word].forEach((shade, n) => (values[n] += (map.peaks[word] * shade * Math.abs(shade)) / FULL_SHADE ** 2));
  }
  return values;
}

const peakOf = (values) => values.reduce((peak, value) => Math.max(peak, Math.abs(value)), 0);
const shadesOf = (values, peak = peakOf(values)) =>
  values.map((value) => Math.round(FULL_SHADE * Math.sign(value) * Math.sqrt(Math.abs(value) / (peak || 1))));

/** The positions of the values above `floor` on one side of zero, the strongest first. */
const strongest = (values, sign, floor) =>
  [...values.keys()].filter((n) => sign * values[n] > floor).sort((a, b) => sign * (values[b] - values[a]));

/** The summary words from `start` up to `stop`, and their evidence. */
function phraseOf(result, start, stop) {
  const words = range(start, stop);
  // A map that sets its word against another answers another question, so it joins no sum.
  const added = words.filter((word) => words.length === 1 || !(word in result.against));
  const text = between(result.summary, start, stop);
  const rival = words.length === 1 && result.against[start];
  return {
    start, stop, words, added, text,
    label: rival ? `${text} (not ${rival})` : text,
    values: summed(result.maps[0], added),
    earlier: result.earlier ? summed(result.earlier, added).fill(0, start) : new Float64Array(result.words.length),
    sentence: result.sentences.find((each) => each.start === start && each.stop === stop),
  };
}

/** A text's tokens from `start` up to `stop`, as they were typed. */
const between = (pieces, start, stop) => pieces.slice(2 * start + 1, 2 * stop).join("");
