// Builds elements. A string always becomes a text node: nothing on this page parses HTML, and its
// Content-Security-Policy makes any attempt throw.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, children = []) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children) node.append(child);
  return node;
}

function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  use.setAttribute("href", `#icon-${name}`);
  svg.setAttribute("aria-hidden", "true");
  svg.append(use);
  return svg;
}

export function iconButton(name, label, onclick) {
  const button = element("button", { type: "button", className: "icon", title: label, onclick });
  setIcon(button, name);
  button.setAttribute("aria-label", label);
  return button;
}

export function setIcon(button, name) {
  button.replaceChildren(icon(name));
}

// Leaves equal text alone, and with it the user's selection.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// Leaves the children that stay in their place, and with them the focus.
export function setChildren(parent, children) {
  const staying = new Set(children);
  for (const child of [...parent.children]) if (!staying.has(child)) child.remove();
  children.forEach((child, i) => {
    if (parent.children[i] !== child) parent.insertBefore(child, parent.children[i] ?? null);
  });
}
