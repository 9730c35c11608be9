// The other end of packing.py. A result stays packed until it is opened.

const FULL_SHADE = 127;

async function unpack(number) {
  const packed = Uint8Array.from(atob(byId(`packed-${number}`).textContent), (c) => c.charCodeAt(0));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const lineEnd = bytes.indexOf(10);
  const result = JSON.parse(new TextDecoder().decode(bytes.subarray(0, lineEnd)));

  const tokensOf = (pieces) => pieces.filter((_, n) => n % 2);
  const [words, tokens] = [tokensOf(result.summary), tokensOf(result.article)];
  const row = (number) => new Int8Array(bytes.buffer, lineEnd + 1 + number * tokens.length, tokens.length);
  return {
    ...result,
    words,
    tokens,
    labels: words.map((word, n) => (n in result.against ? `${word} (not ${result.against[n]})` : word)),
    // shades[map][word][token]
    shades: result.maps.map((_, map) => words.map((_, word) => row(map * words.length + word))),
  };
}
