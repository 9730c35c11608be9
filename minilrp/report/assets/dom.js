// Small helpers. Strings only ever become text nodes, so nothing in an article can become markup.

const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

const element = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const shape = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const percent = (share) => `${Number((100 * share).toPrecision(4))}%`;
const fixed = (value, digits = 2) => Number(value.toFixed(digits)).toFixed(digits).replace("-", "−");
const count = (value) => value.toLocaleString("en");
const roughly = (part) => (Math.abs(part) < 0.005 ? "<1%" : `${Math.round(100 * Math.abs(part))}%`);
const quoted = (text) => `“${text}”`;
const range = (start, stop) => Array.from({ length: stop - start }, (_, n) => start + n);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const badge = (verdict, before = "") => element("span", { class: "badge", "data-verdict": verdict }, before + verdict);

/** Buttons of which one is pressed. `choose` hears its number, at once and at every change. */
function choices(group, labels, first, choose) {
  const press = (chosen) => {
    buttons.forEach((button, n) => button.setAttribute("aria-pressed", n === chosen));
    choose(chosen);
  };
  const buttons = labels.map((label, n) => element("button", { click: () => press(n) }, label));
  group.append(...buttons);
  press(first);
}

/** Scrolls `box`, and never the page, so that `node` is at least `margin` inside it. */
function reveal(box, node, margin = 0) {
  const top = node.offsetTop - box.scrollTop;
  if (top < margin || top + node.offsetHeight > box.clientHeight - margin) box.scrollTop = node.offsetTop - box.clientHeight / 2;
}

/** Calls `draw` with the node's width, now and whenever that changes. */
function atEveryWidth(node, draw) {
  let drawn = 0;
  const redraw = () => {
    if (node.clientWidth && node.clientWidth !== drawn) draw((drawn = node.clientWidth));
  };
  redraw();
  new ResizeObserver(() => requestAnimationFrame(redraw)).observe(node);
}
