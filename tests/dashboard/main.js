// The tests share one browser and one set of nodes. Those that stop nodes come last.

import { after } from "node:test";
import { browser } from "./browser.js";
import { stopNodes } from "./nodes.js";

after(() => Promise.all([browser.close(), stopNodes()]));

import "./access.js";
import "./queries.js";
import "./screens.js";
import "./faults.js";
