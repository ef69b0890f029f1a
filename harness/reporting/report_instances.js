// The instance browser: its filters, a count of outcomes, and a card for each instance.

const CARDS_AT_ONCE = 25;
const CELLS = {
  C00: "neither is right",
  C01: "only CK is right",
  C10: "only PK is right",
  C11: "both are right",
};
const MERIT = { wrong: 0, abstained: 1, right: 2 };

// Reads what `_pack_prediction` in report_data.py wrote.
function unpack(method, mode, index) {
  const { predictions, seeds } = method.modes[mode];
  const [paths, answer, pieces, verdict, withheld, source, confidence, pk, ck] =
    DATA.pool[predictions[index]];
  const pooled = { paths: DATA.pool[paths], answer: DATA.pool[answer], pieces: DATA.pool[pieces] };
  return {
    name: method.name,
    seed: seeds[0],
    ...pooled,
    verdict,
    withheld,
    source,
    confidence,
    beliefs: { pk, ck },
  };
}

// Each outcome has a label, and a test of an instance.
function listOutcomes(board, rival) {
  const [right, wrong, abstained] = board.gates
    ? ["Passed, right", "Passed, wrong", "Withheld"]
    : ["Right", "Wrong", "Abstained"];
  const lead = ({ ours, theirs }) => MERIT[ours.verdict] - MERIT[theirs.verdict];
  return {
    right: [right, ({ ours }) => ours.verdict === "right"],
    wrong: [wrong, ({ ours }) => ours.verdict === "wrong"],
    abstained: [abstained, ({ ours }) => ours.verdict === "abstained"],
    withheld: [`${abstained}, though right`, ({ ours }) => ours.withheld === "right"],
    ...(rival && {
      better: [`Better than ${rival.name}`, (instance) => lead(instance) > 0],
      worse: [`Worse than ${rival.name}`, (instance) => lead(instance) < 0],
    }),
  };
}

// Cards

const showGrade = (grade) => make(`b.${grade}`, grade);
const showNumber = (value) => value?.toFixed(2) ?? "";

// A method is said to give a path's answer only if it gave the very text that the card shows for that path.
function showDecision({ answer, verdict, withheld, source }, paths, gates) {
  if (verdict === "abstained") {
    const what = gates ? "withholds the response" : "abstains";
    return withheld ? [`${what}; it would have been ${withheld}`] : [what];
  }
  const own = { pk: "writes another answer from memory", ck: "writes another answer from the context" };
  const what = gates
    ? "passes the response"
    : !source
      ? "answers"
      : answer === paths[source]
        ? `trusts ${source.toUpperCase()}`
        : own[source];
  return [`${what}: `, showGrade(verdict)];
}

function showSentences(pieces) {
  return pieces.map(([text, support]) => {
    if (support === null) return text;
    const title = `support ${showNumber(support)}`;
    return support < DATA.supported
      ? [make("mark", text), make("small", ` (${title})`)]
      : make("span", { title }, text);
  });
}

function showPaths({ cell, pk, ck }) {
  const grade = (digit) => showGrade(cell[digit] === "1" ? "right" : "wrong");
  return cell
    ? [
        ["PK (memory)", [pk, " ", grade(1)]],
        ["CK (context)", [ck, " ", grade(2)]],
      ]
    : [];
}

function showFields(fields) {
  return make(
    "dl",
    fields.map(([name, value]) => value && [make("dt", name), make("dd", value)]),
  );
}

function showPrediction(prediction, paths, gates) {
  const { name, seed, answer, pieces, confidence, beliefs } = prediction;
  const believed = Object.entries(beliefs).filter(([, belief]) => belief !== null);
  const otherPaths = prediction.paths !== paths;
  return make(
    "div.prediction",
    make("h4", name, " ", make("small", `seed ${seed}`)),
    otherPaths &&
      make(
        "p",
        make("small", "In this run the backbone gave other answers, as it can in another number type."),
      ),
    showFields([
      ...(otherPaths ? showPaths(prediction.paths) : []),
      ["Decision", showDecision(prediction, prediction.paths, gates)],
      gates ? ["Response", pieces.length && make("div.response", showSentences(pieces))] : ["Answer", answer],
      ["Beliefs", believed.map(([side, belief]) => `${side.toUpperCase()} ${showNumber(belief)}`).join(", ")],
      ["Confidence", showNumber(confidence)],
    ]),
  );
}

// The table is built only when it is opened.
function showEveryMethod(board, mode, { index, ours }) {
  const folded = make("details", make("summary", "Every method"));
  const makeRow = (method) => {
    const prediction = unpack(method, mode, index);
    const said = board.gates ? [] : [prediction.answer];
    return [
      method.name,
      showDecision(prediction, ours.paths, board.gates),
      ...said,
      showNumber(prediction.confidence),
      `${prediction.seed}`,
    ];
  };
  const headers = ["Method", "Decision", ...(board.gates ? [] : ["Answer"]), "Confidence", "Seed"];
  const fill = () =>
    folded.append(makeTable(headers, board.methods.filter(({ modes }) => modes[mode]).map(makeRow)));
  folded.addEventListener("toggle", fill, { once: true });
  return folded;
}

function showAliases([first, ...rest] = []) {
  return rest.length
    ? make("details", make("summary", `${first} (or ${rest.length} more)`), rest.join("\n"))
    : first;
}

function showCard(board, mode, instance) {
  const { id, task, text, ours, theirs } = instance;
  const { cell } = ours.paths;
  const passages = text?.passages.map((passage, n, all) => [
    all.length > 1 ? `Passage ${n + 1}` : "Passage",
    make("div.passage", passage),
  ]);
  return make(
    "article",
    make("small", [id, task, cell && `${cell}: ${CELLS[cell]}`].filter(Boolean).join(" · ")),
    text && make("h3", text.question),
    showFields([
      ...(passages ?? []),
      ["Gold", showAliases(text?.gold)],
      ["Misleading", showAliases(text?.misleading)],
      // A gate that judged the sentences shows the response itself, with its marks.
      ["Response", board.gates && !ours.pieces.length && (text?.response ?? ours.answer)],
      ...showPaths(ours.paths),
    ]),
    make(
      "div.predictions",
      [ours, theirs].map((prediction) => prediction && showPrediction(prediction, ours.paths, board.gates)),
    ),
    showEveryMethod(board, mode, instance),
  );
}

// The count of outcomes

const isIn = (instance, { task, cell }) =>
  (!task || instance.task === task) && (!cell || instance.ours.paths.cell === cell);

// Each group is a label and its filters. Each count links to the instances that it counts.
function showCounts(heading, groups, instances, outcomes, choices) {
  const happens = ([outcome, [, test]]) =>
    !["abstained", "withheld"].includes(outcome) || instances.some(test);
  const columns = Object.entries({ "": ["Instances", () => true], ...outcomes }).filter(happens);
  const rows = groups.map(([label, filters]) => {
    const wanted = { ...choices, text: "", ...filters };
    const members = instances.filter((instance) => isIn(instance, wanted));
    const counts = columns.map(([outcome, [, test]]) => {
      const current =
        ["task", "cell", "text"].every((name) => wanted[name] === choices[name]) &&
        outcome === choices.outcome;
      const link = { href: writeAddress("instances", { ...wanted, outcome }), "aria-current": current };
      return make("a", link, members.filter(test).length.toLocaleString("en"));
    });
    return [label, ...counts];
  });
  return makeTable([heading, ...columns.map(([, [label]]) => label)], rows, true);
}

function introduce(method, mode) {
  const { seeds } = method.modes[mode];
  const among = seeds.length > 1 ? ` The leaderboard averages seeds ${seeds.join(", ")}.` : "";
  return make(
    "p",
    make("b", method.name),
    `: ${method.about} `,
    make("small", `Seed ${seeds[0]} is shown.${among}`),
  );
}

// The filters

// Returns a function that shows the instances that the address asks for.
function setUpInstances(section) {
  const find = (id) => document.getElementById(id);
  const [form, more] = [find("filters"), find("more")];
  const boards = DATA.boards.filter(({ methods }) => methods.length);
  let showMore;

  // Offers each [value, label], and returns the wanted value if it is on offer, or else the first.
  function offer(name, options, wanted) {
    const select = form.elements[name];
    select.replaceChildren(...options.map(([value, label = value]) => new Option(label, value)));
    select.selectedIndex = Math.max(
      0,
      options.findIndex(([value]) => value === wanted),
    );
    select.parentElement.hidden = options.length === 1 && !select.value;
    return select.value;
  }

  function show(wanted) {
    const choices = {
      board: offer(
        "board",
        boards.map(({ slug, title }) => [slug, title]),
        wanted.board,
      ),
    };
    const choose = (name, options, usual) => (choices[name] = offer(name, options, wanted[name] ?? usual));
    const board = boards.find(({ slug }) => slug === choices.board);
    const chooseMethod = (name, options) => {
      choose(name, options);
      return board.methods.find((method) => method.name === choices[name]);
    };
    const method = chooseMethod(
      "method",
      board.methods.map(({ name }) => [name]),
    );
    // In answer mode a gate passes everything.
    const mode = choose(
      "mode",
      Object.keys(method.modes).map((name) => [name]),
      board.gates && "abstain",
    );
    const rivals = board.methods.filter((other) => other !== method && other.modes[mode]);
    const rival = chooseMethod("against", [["", "no other method"], ...rivals.map(({ name }) => [name])]);
    const outcomes = listOutcomes(board, rival);
    const tasks = [...new Set(board.instances.map(([, task]) => task))];
    const cells = board.gates
      ? []
      : Object.entries(CELLS).map(([cell, meaning]) => [cell, `${cell}: ${meaning}`]);
    choose("task", [["", "any"], ...tasks.map((task) => [task])]);
    choose("cell", [["", "any"], ...cells]);
    choose("outcome", [["", "any"], ...Object.entries(outcomes).map(([name, [label]]) => [name, label])]);
    choices.text = form.elements.text.value = wanted.text ?? "";

    const instances = board.instances.map(([id, task, text], index) => {
      return {
        index,
        id,
        task,
        text: DATA.pool[text],
        ours: unpack(method, mode, index),
        theirs: rival && unpack(rival, mode, index),
      };
    });
    const count = (heading, groups) => showCounts(heading, groups, instances, outcomes, choices);
    const byCell = [
      [choices.task || "All", { cell: "" }],
      ...cells.map(([cell, label]) => [label, { cell }]),
    ];
    find("methods").replaceChildren(...[method, rival].filter(Boolean).map((each) => introduce(each, mode)));
    find("by-cell").replaceChildren(count(method.name, byCell));
    find("by-task").replaceChildren(
      count(
        method.name,
        tasks.map((task) => [task, { task }]),
      ),
    );
    find("by-task").parentElement.hidden = tasks.length < 2;
    for (const part of section.querySelectorAll("[data-gates]"))
      part.hidden = part.dataset.gates !== `${board.gates}`;
    list(board, instances, outcomes, choices);
    return choices;
  }

  function list(board, instances, outcomes, choices) {
    const words = choices.text.toLowerCase();
    const mentions = ({ id, text, ours, theirs }) =>
      [
        id,
        ours.paths.pk,
        ours.paths.ck,
        ours.answer,
        theirs?.answer,
        ...Object.values(text ?? {}).flat(),
      ].some((each) => each?.toLowerCase().includes(words));
    const waiting = instances.filter(
      (each) => isIn(each, choices) && (outcomes[choices.outcome]?.[1](each) ?? true) && mentions(each),
    );
    find("count").textContent =
      `${waiting.length.toLocaleString("en")} of ${instances.length.toLocaleString("en")} instances`;
    find("no-text").hidden = waiting.every(({ text }) => text);
    showMore = () => {
      find("cards").append(
        ...waiting.splice(0, CARDS_AT_ONCE).map((instance) => showCard(board, choices.mode, instance)),
      );
      more.hidden = !waiting.length;
    };
    find("cards").replaceChildren();
    showMore();
  }

  if (!boards.length)
    return () => section.replaceChildren(make("h1", "Instances"), "These results hold no predictions.");
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target }) => {
    const wanted = Object.fromEntries(new FormData(form));
    find("lacking").textContent = "";
    // Another leaderboard may be of gates, so it starts in its own usual mode.
    remember(section.id, show(target.name === "board" ? { ...wanted, mode: undefined } : wanted));
  });
  more.addEventListener("click", () => showMore());
  return (wanted) => {
    const choices = show(wanted);
    const lacking = Object.keys(choices).filter((name) => wanted[name] && wanted[name] !== choices[name]);
    const named = lacking.map((name) => `${name}=${wanted[name]}`).join(", ");
    find("lacking").textContent =
      named && `The address asks for ${named}, which this report does not have. The menus say what is shown.`;
  };
}
