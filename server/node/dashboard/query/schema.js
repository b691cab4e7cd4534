// The tree of tablespaces, tables and columns, and the choice of the statement's tablespace.

import { catalog, columns } from "../client/catalog.js";
import { html, update } from "../parts/dom.js";
import { brief, typeName } from "../parts/format.js";
import { quoted } from "./sql.js";
import { Tree } from "./tree.js";

/** @import { Client } from "../client/client.js" */
/** @import { Table } from "../client/catalog.js" */
/** @import { Editor } from "./editor.js" */
/** @import { Branch } from "./tree.js" */

export class Schema {
  /** @type {Branch[]} */
  #roots = [];
  #tree = new Tree("Schema");
  #filter = html("input", {
    type: "search",
    placeholder: "Find a table",
    "aria-label": "Find a table",
    oninput: () => this.#draw([]),
  });
  #client;
  #editor;
  problem = html("div");
  /** @type {HTMLSelectElement} */
  chooser = html("select", { onchange: () => this.#draw([this.chooser.value]) });
  element = html("aside", { class: "card schema" }, this.#filter, this.problem, this.#tree.element);

  /**
   * @param {Client} client
   * @param {Editor} editor Takes the names that are picked.
   */
  constructor(client, editor) {
    this.#client = client;
    this.#editor = editor;
  }

  get tablespace() {
    return this.chooser.value || undefined;
  }

  /** @param {AbortSignal} signal */
  async refresh(signal) {
    const [tablespaces, columnsOf] = await Promise.all([catalog(this.#client, signal), columns(this.#client, signal)]);
    this.#roots = tablespaces.map(({ name, is_public, tables }) => ({
      label: name,
      kind: "tablespace",
      note: is_public ? "public" : "",
      pick: () => this.#editor.insert(quoted(name)),
      children: tables.map((table) => this.#table(name, table, columnsOf(name, table.name))),
    }));
    // A chosen tablespace that has gone stays chosen, so that a statement meant for it never runs in another.
    const chosen = this.tablespace;
    const names = [...new Set([...tablespaces.map(({ name }) => name), ...(chosen ? [chosen] : [])])];
    update(
      this.chooser,
      names.map((name) => html("option", { value: name, "data-key": name }, name)),
    );
    const home = names.find((name) => name.toLowerCase() === this.#client.home?.toLowerCase());
    this.chooser.value = chosen ?? home ?? names[0] ?? "";
    this.#draw(chosen ? [] : [this.chooser.value]);
  }

  /**
   * @param {string} tablespace
   * @param {Table} table
   * @param {{ name: string, type: string }[]} own Its columns.
   * @returns {Branch}
   */
  #table(tablespace, { name, kind, rows, key }, own) {
    const pick = () => {
      const full = [tablespace, name]
        .slice(tablespace === this.tablespace ? 1 : 0)
        .map(quoted)
        .join(".");
      this.#editor.insert(this.#editor.isEmpty ? `SELECT * FROM ${full} LIMIT 100` : full);
    };
    const children = own.map((column) => ({
      label: column.name,
      kind: key.includes(column.name) ? "column key" : "column",
      note: (key.includes(column.name) ? "key · " : "") + typeName(column.type),
      pick: () => this.#editor.insert(quoted(column.name)),
    }));
    return { label: name, kind: "table", note: rows === null ? kind : brief(rows), pick, children };
  }

  /** @param {string[]} opened */
  #draw(opened) {
    const wanted = this.#filter.value.trim().toLowerCase();
    const found = this.#roots
      .map((root) => ({
        ...root,
        children: root.children?.filter(({ label }) => label.toLowerCase().includes(wanted)),
      }))
      .filter(({ children }) => !wanted || children?.length);
    this.#tree.show(found, wanted ? found.map(({ label }) => label) : opened);
  }
}
