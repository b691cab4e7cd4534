// Makes and updates elements. A string always becomes a text node, never markup.

/** @typedef {Node | string | number | null | undefined | false} Child */
/** @typedef {(Child | Child[])[]} Children */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Children} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Children} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @template {Element} Made
 * @param {Made} element
 * @param {Attributes} attributes
 * @param {Children} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children.flat()) {
    if (child || child === 0) element.append(child instanceof Node ? child : String(child));
  }
  return element;
}

/**
 * Gives an element these children while keeping those that it can, so that a refresh disturbs neither the focus, a
 * selection nor a click. An element with a `data-key` only ever stands for one with the same key.
 * @param {Element} element
 * @param {Children} children
 */
export function update(element, ...children) {
  adopt(element, html("div", {}, ...children));
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function adopt(old, fresh) {
  const kind = (/** @type {Node} */ node) =>
    `${node.nodeName} ${node instanceof Element && node.getAttribute("data-key")}`;
  const spare = Map.groupBy([...old.childNodes].reverse(), kind);
  const wanted = [...fresh.childNodes].map((child) => {
    const kept = spare.get(kind(child))?.pop();
    return kept ? match(kept, child) : child;
  });
  for (const child of [...spare.values()].flat()) child.remove();
  let next = old.firstChild;
  for (const child of wanted) {
    if (child === next) next = child.nextSibling;
    else old.insertBefore(child, next);
  }
}

/**
 * @param {ChildNode} old
 * @param {ChildNode} fresh
 */
function match(old, fresh) {
  if (old instanceof Element && fresh instanceof Element) {
    // Whether a disclosure is open is the reader's choice.
    const gone = old.getAttributeNames().filter((name) => name !== "open" && !fresh.hasAttribute(name));
    for (const name of gone) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    if (old instanceof HTMLElement && fresh instanceof HTMLElement) old.onclick = fresh.onclick;
    adopt(old, fresh);
  } else if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  return old;
}
