// Builds elements and addresses for the report's other scripts.
"use strict";

const DATA = JSON.parse(document.getElementById("data").textContent);

// `make("a.strong", { href }, "text")`. Strings become text nodes, so data never becomes markup.
function make(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const drawn = ["svg", "g", "path", "text"].includes(tag);
  const made = drawn
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) made.classList.add(...classes);
  for (const part of parts.flat(Infinity).filter(Boolean)) {
    if (part.constructor !== Object) made.append(part);
    else for (const [name, value] of Object.entries(part)) made.setAttribute(name, value);
  }
  return made;
}

// The first column holds names, and so do the others unless `numbers` is true.
function makeTable(headers, rows, numbers) {
  const row = (tag, cells) =>
    make(
      "tr",
      cells.map((cell, n) => make(numbers && n ? `${tag}.number` : tag, cell)),
    );
  return make(
    "div.wide",
    make(
      "table",
      make("thead", row("th", headers)),
      make(
        "tbody",
        rows.map((cells) => row("td", cells)),
      ),
    ),
  );
}

// An address is `#SECTION?name=value`. It holds all that the reader has chosen, so a view can be linked.
function readAddress() {
  const [, id, query] = location.hash.match(/^#?([^?]*)\??(.*)/);
  return { id, choices: Object.fromEntries(new URLSearchParams(query)) };
}

function writeAddress(id, choices) {
  const query = new URLSearchParams(Object.entries(choices).filter(([, value]) => value));
  return query.size ? `#${id}?${query}` : `#${id}`;
}

// Changes the address in place, so that the Back button skips each single click and keystroke.
function remember(id, changes) {
  history.replaceState(null, "", writeAddress(id, { ...readAddress().choices, ...changes }));
}
