// Shows the one section that the address names, in the state that the address describes.

const sections = [...document.querySelectorAll("section")];
const menu = document.querySelector("nav details");
const narrow = matchMedia("(max-width: 50rem)");

// Each part of a section gives a function that brings the part into line with the address.
function setUp(section) {
  if (section.id === "instances") return [setUpInstances(section)];
  return [
    ...[...section.querySelectorAll("table")].map((table, n) => setUpTable(table, section, `sort${n + 1}`)),
    ...[...section.querySelectorAll("figure[data-board]")].map((figure) => setUpPlot(figure, section)),
  ];
}

const parts = new Map();

function followAddress() {
  const { id, choices } = readAddress();
  const current = sections.find((section) => section.id === id) ?? sections[0];
  if (!current.matches(".current")) scrollTo(0, 0);
  for (const section of sections) section.classList.toggle("current", section === current);
  for (const link of menu.querySelectorAll("a")) link.ariaCurrent = link.hash === `#${current.id}`;
  menu.open = !narrow.matches;
  if (!parts.has(current)) parts.set(current, setUp(current));
  for (const update of parts.get(current)) update(choices);
  document.title = `${current.querySelector("h1").textContent} · Knowledge conflict report`;
}

addEventListener("hashchange", followAddress);
narrow.addEventListener("change", () => (menu.open = !narrow.matches));
followAddress();
