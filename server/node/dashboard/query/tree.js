// A tree that is one stop for the Tab key, and is walked with the arrows.

import { html, update } from "../parts/dom.js";

/**
 * @typedef {object} Branch
 * @property {string} label
 * @property {string} kind
 * @property {string} [note]
 * @property {Branch[]} [children]
 * @property {() => void} pick
 */

/** @typedef {{ branch: Branch, path: string[], key: string }} Line */

export class Tree {
  /** @type {Branch[]} */
  #roots = [];
  /** @type {Line[]} */
  #lines = [];
  /** @type {Set<string>} */
  #open = new Set();
  #current = "";

  /** @param {string} label */
  constructor(label) {
    const onkeydown = (/** @type {KeyboardEvent} */ event) => this.#press(event);
    this.element = html("div", { class: "tree", role: "tree", "aria-label": label, onkeydown });
  }

  /**
   * @param {Branch[]} roots
   * @param {string[]} opened The labels of roots to open.
   */
  show(roots, opened) {
    this.#roots = roots;
    for (const label of opened) this.#open.add(JSON.stringify([label]));
    this.#draw();
  }

  /**
   * @param {Branch[]} branches
   * @param {string[]} above
   * @returns {Line[]}
   */
  #visible(branches, above) {
    return branches.flatMap((branch) => {
      const path = [...above, branch.label];
      const key = JSON.stringify(path);
      return [{ branch, path, key }, ...(this.#open.has(key) ? this.#visible(branch.children ?? [], path) : [])];
    });
  }

  #draw() {
    this.#lines = this.#visible(this.#roots, []);
    if (!this.#lines.some(({ key }) => key === this.#current)) this.#current = this.#lines[0]?.key ?? "";
    update(
      this.element,
      this.#lines.map((line) => this.#item(line)),
    );
  }

  /** @param {Line} line */
  #item(line) {
    const { branch, path, key } = line;
    const attributes = {
      class: branch.kind,
      role: "treeitem",
      tabindex: key === this.#current ? 0 : -1,
      "data-key": key,
      "aria-level": path.length,
      "aria-expanded": branch.children && String(this.#open.has(key)),
      onclick: (/** @type {MouseEvent} */ { detail }) => {
        this.#toggle(line);
        if (detail === (branch.children ? 2 : 1)) branch.pick();
      },
    };
    return html("div", attributes, html("span", { title: branch.label }, branch.label), html("small", {}, branch.note));
  }

  /** @param {Line} line */
  #toggle({ key }) {
    if (!this.#open.delete(key)) this.#open.add(key);
    this.#go(key);
  }

  /** @param {string | undefined} key */
  #go(key) {
    this.#current = key ?? this.#current;
    this.#draw();
    /** @type {HTMLElement | null} */ (this.element.querySelector('[tabindex="0"]'))?.focus();
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const place = this.#lines.findIndex(({ key }) => key === this.#current);
    const line = this.#lines[place];
    const isOpen = line.branch.children && this.#open.has(line.key);
    const parent = line.path.length > 1 ? JSON.stringify(line.path.slice(0, -1)) : undefined;
    const action = {
      ArrowDown: () => this.#go(this.#lines[place + 1]?.key),
      ArrowUp: () => this.#go(this.#lines[place - 1]?.key),
      ArrowRight: () => (isOpen ? this.#go(this.#lines[place + 1]?.key) : this.#toggle(line)),
      ArrowLeft: () => (isOpen ? this.#toggle(line) : this.#go(parent)),
      Home: () => this.#go(this.#lines[0].key),
      End: () => this.#go(this.#lines.at(-1)?.key),
      Enter: line.branch.pick,
    }[event.key];
    if (action) event.preventDefault();
    action?.();
  }
}
