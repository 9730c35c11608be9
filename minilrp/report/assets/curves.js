// The deletion curves.

const lineSample = (order) =>
  shape("svg", { class: order, width: 22, height: 4, "aria-hidden": true }, shape("polyline", { points: "0,2 22,2" }));

/** Round values from `low` to `high`, about five of them. */
function ticks(low, high) {
  const rough = (high - low) / 5;
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((size) => size >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => Number(((first + n) * step).toPrecision(6)));
}

function curvesChart(test, chosenShare, width) {
  const [height, left, right, top, bottom] = [250, 36, 16, 10, 38];
  const falls = [...Object.values(test.curves).flat(), ...test.randomFalls];
  const [low, high] = [Math.min(0, ...falls), Math.max(0.01, ...falls) * 1.04];
  const x = (share) => left + (share / test.shares.at(-1)) * (width - left - right);
  const y = (fall) => top + ((high - fall) / (high - low)) * (height - top - bottom);
  const text = (words, x, y, anchor) => shape("text", { x, y, "text-anchor": anchor }, words);

  const grid = ticks(low, high).flatMap((fall) => [
    shape("line", { class: "rule", x1: left, x2: width - right, y1: y(fall), y2: y(fall) }),
    text(String(fall), left - 6, y(fall) + 4, "end"),
  ]);
  const apart = (a, b) => Math.abs(x(a) - x(b)) > 26;
  const named = test.shares.reduce((kept, share) => (kept.every((other) => apart(share, other)) ? [...kept, share] : kept), [chosenShare]);
  const chance = test.randomFalls.map((fall) =>
    shape("line", { class: "chance", x1: x(test.testedShare) - 6, x2: x(test.testedShare) + 6, y1: y(fall), y2: y(fall) }));
  const curves = Object.entries(test.curves).map(([order, curve]) => {
    const points = curve.map((fall, n) => [x(test.shares[n]), y(fall)]);
    return shape("g", { class: order },
      shape("polyline", { points: [[x(0), y(0)], ...points].join(" ") }),
      points.map(([cx, cy]) => shape("circle", { cx, cy, r: 3 })));
  });
  return shape("svg", { width, height, role: "img", "aria-label": "The fall against the share that is deleted" },
    grid,
    shape("line", { class: "share", x1: x(chosenShare), x2: x(chosenShare), y1: top, y2: height - bottom + 4 }),
    named.map((share) => text(percent(share), x(share), height - bottom + 17, "middle")),
    text("share deleted", (left + width - right) / 2, height - 4, "middle"),
    chance, curves);
}
