"use strict";
const ROW_PIXELS = 21, NARROWEST = 1 / 2000, NUMBERS_A_FRAME = 6;
const element = (id) => document.getElementById(id);
const graph = element("graph"), search = element("search");
const percent = (part, whole) => `${(100 * part / whole).toFixed(2)}%`;

function readTree() {
  const texts = JSON.parse(element("texts").textContent);
  const numbers = JSON.parse(element("frames").textContent);
  const top = { name: "all", module: "", kind: 0, weight: 0, depth: 0, children: [] };
  const byId = new Map([[0, top]]);
  for (let i = 0; i < numbers.length; i += NUMBERS_A_FRAME) {
    const [id, parentId, name, module, kind, weight] = numbers.slice(i, i + NUMBERS_A_FRAME);
    const parent = byId.get(parentId);
    const node = { name: texts[name], module: texts[module], kind, weight, parent,
                   depth: parent.depth + 1, children: [] };
    byId.set(id, node);
    parent.children.push(node);
    if (parent === top) top.weight += weight;
  }
  for (const node of byId.values()) node.children.sort((a, b) => b.weight - a.weight);
  return top;
}

const root = readTree();
let zoomed = root;

function describe(node) {
  const where = node.module ? ` in ${node.module}` : "";
  const amount = `${node.weight.toLocaleString("en")} ${graph.dataset.unit}`;
  return `${percent(node.weight, root.weight)}, ${amount}: ${node.name}${where}`;
}

function matches(node) {
  return search.value !== "" && node.name.toLowerCase().includes(search.value.toLowerCase());
}

// A match inside a match counts once.
function matchedWeight(node) {
  return matches(node) ? node.weight
                       : node.children.reduce((sum, child) => sum + matchedWeight(child), 0);
}

function box(node, left, width) {
  const button = document.createElement("button");
  const hash = [...node.name].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 997, 0);
  button.className = `frame k${node.kind}`;
  button.classList.toggle("match", matches(node));
  button.classList.toggle("above", node.depth < zoomed.depth);
  button.style.cssText = `left: ${100 * left}%; width: ${100 * width}%;` +
                         `top: ${node.depth * ROW_PIXELS}px; --shade: ${18 + hash % 28}`;
  button.textContent = node.name;
  button.title = describe(node);
  button.onmouseenter = button.onfocus = () => { element("status").textContent = button.title; };
  button.onclick = () => draw(node);
  return button;
}

function draw(top) {
  const boxes = document.createDocumentFragment();
  let deepest = 0;
  const place = (node, left) => {
    const width = node.weight / top.weight;
    if (width < NARROWEST) return;
    boxes.append(box(node, left, width));
    deepest = Math.max(deepest, node.depth);
    for (const child of node.children) {
      place(child, left);
      left += child.weight / top.weight;
    }
  };
  zoomed = top;
  for (let node = top.parent; node; node = node.parent) boxes.append(box(node, 0, 1));
  place(top, 0);
  graph.replaceChildren(boxes);
  graph.style.height = `${(deepest + 1) * ROW_PIXELS}px`;
  element("matched").textContent =
    search.value ? `${percent(matchedWeight(root), root.weight)} match` : "";
}

if (root.weight) {
  element("status").textContent = "Callers are above the functions they call. Click a frame to zoom.";
  search.oninput = () => draw(zoomed);
  element("reset").onclick = () => draw(root);
  draw(root);
} else {
  element("status").textContent = "There were no samples.";
}
