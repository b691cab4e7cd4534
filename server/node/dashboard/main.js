// Takes a reader from the sign-in form to the screens.

import { frame, restoreTheme } from "./frame.js";
import { signIn } from "./sign-in.js";

restoreTheme();
frame(document.body, await signIn(document.body));
