// Draws risk against coverage, with a switch for each method. Every mark stands at its true value.

// The shapes have matplotlib's names. They are hollow, so that two marks in one place can both be seen.
const SHAPES = {
  o: "M-5,0a5,5 0 1,0 10,0a5,5 0 1,0 -10,0",
  s: "M-5,-5h10v10h-10z",
  "^": "M0,-7L6,3.5H-6z",
  D: "M0,-7L7,0L0,7L-7,0z",
  v: "M0,7L6,-3.5H-6z",
  P: "M-7,0H7M0,-7V7",
  x: "M-6,-6L6,6M-6,6L6,-6",
};
// A method keeps its look from the board's other figures. These colours are for the methods that have none.
const SPARE_COLOURS = ["#6644cc", "#dd1144", "#b5179e", "#663311", "#778800"];

function chooseLook({ look }, n) {
  const shapes = Object.keys(SHAPES);
  const [colour, shape] = look ?? [SPARE_COLOURS[n % SPARE_COLOURS.length], shapes[n % shapes.length]];
  return { colour: `light-dark(${colour}, oklch(from ${colour} max(l, 0.7) c h))`, shape: SHAPES[shape] };
}

function describePoint({ point, mayAbstain }) {
  const figures = point ? `answers ${point[0].toFixed(1)}%, risk ${point[1].toFixed(1)}%` : "never answers";
  return mayAbstain ? figures : `${figures} (run in answer mode only)`;
}

function drawPlot(board, methods, width) {
  const [left, right, top, bottom] = [48, width - 16, 12, Math.min(width, 420) - 44];
  const x = (coverage) => left + ((right - left) * coverage) / 100;
  const y = (risk) => bottom - ((bottom - top) * risk) / 100;
  const line = (kind, points) =>
    make(`path.${kind}`, { d: `M${points.map(([a, b]) => `${x(a)},${y(b)}`).join("L")}` });
  const axes = [0, 20, 40, 60, 80, 100].map((tick) => [
    line("grid", [
      [tick, 0],
      [tick, 100],
    ]),
    line("grid", [
      [0, tick],
      [100, tick],
    ]),
    make("text", { x: x(tick), y: bottom + 20 }, `${tick}`),
    make("text", { x: left - 18, y: y(tick) + 4 }, `${tick}`),
  ]);
  const titles = [
    make("text", { x: x(50), y: bottom + 40 }, "Coverage: instances answered (%)"),
    make("text", { transform: `translate(12,${y(50)}) rotate(-90)` }, "Risk: wrong among the answers (%)"),
  ];
  // Past the share of instances with a right path, each further answer must be wrong.
  const beyond = Array.from(
    { length: 41 },
    (_, step) => board.answerable + ((100 - board.answerable) * step) / 40,
  );
  const bound =
    board.answerable > 0 &&
    line(
      "bound",
      beyond.map((at) => [at, 100 - (100 * board.answerable) / at]),
    );
  const draw = ({ name, colour, shape, point, curve }) =>
    make(
      "g",
      { style: `color: ${colour}`, "aria-label": name },
      curve.length > 1 && line("curve", curve),
      point && make("path.mark", { d: shape, transform: `translate(${x(point[0])},${y(point[1])})` }),
    );
  const size = { width, height: bottom + 44, role: "img", "aria-label": "Risk against coverage" };
  return make("svg", size, axes, titles, bound, methods.map(draw));
}

// Fills the figure, and returns a function that switches on the methods that the address names.
function setUpPlot(figure, section) {
  const board = DATA.boards.find(({ slug }) => slug === figure.dataset.board);
  const methods = board.plot.map((method, n) => ({
    ...method,
    ...chooseLook(method, n),
    box: make("input", { type: "checkbox" }),
  }));
  const listShown = () => methods.filter(({ box }) => box.checked);
  const canvas = make("div");
  const draw = () =>
    canvas.clientWidth && canvas.replaceChildren(drawPlot(board, listShown(), canvas.clientWidth));

  function change() {
    remember(section.id, { plot: JSON.stringify(listShown().map(({ name }) => name)) });
    draw();
  }

  const buttons = ["All", "None"].map((text) => {
    const button = make("button", { type: "button" }, text);
    button.addEventListener("click", () => {
      for (const { box } of methods) box.checked = text === "All";
      change();
    });
    return button;
  });
  const switches = methods.map((method) => {
    const sample = make(
      "svg",
      { viewBox: "-9 -9 18 18", style: `color: ${method.colour}` },
      make("path.mark", { d: method.shape }),
    );
    return make("label", method.box, sample, make("span", method.name, make("small", describePoint(method))));
  });
  const legend = make("fieldset", make("legend", "Methods shown ", buttons), make("div", switches));
  legend.addEventListener("change", change);
  const silent = methods.filter(({ point }) => !point).map(({ name }) => name);
  figure.prepend(make("div.plot", canvas, legend));
  if (silent.length)
    figure.lastElementChild.append(` These never answer, and so have no mark: ${silent.join(", ")}.`);
  addEventListener("resize", draw);
  figure.closest("details")?.addEventListener("toggle", draw);

  return ({ plot }) => {
    for (const { box, name, look } of methods)
      box.checked = plot ? plot.includes(JSON.stringify(name)) : look;
    if (plot) figure.closest("details")?.setAttribute("open", "");
    draw();
  };
}
