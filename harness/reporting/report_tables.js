// Sorts a page's tables by any column. `sort2=-3` in the address sorts table 2 by column 3, highest first.

// Returns a function that sorts the table as the address says.
function setUpTable(table, section, name) {
  const [headers, rows] = [[...table.tHead.rows[0].cells], [...table.tBodies[0].rows]];
  const holdsNumbers = (column) => headers[column].classList.contains("number");

  function sort(order) {
    const [column, sign] = [Math.abs(order) - 1, Math.sign(order)];
    const text = (row) => row.cells[column].textContent.trim();
    const number = (row) => parseFloat(text(row).replaceAll(",", ""));
    const byText = (a, b) => sign * text(a).localeCompare(text(b), "en", { numeric: true });
    // A missing figure comes last in either direction.
    const byNumber = (a, b) => isNaN(number(a)) - isNaN(number(b)) || sign * (number(a) - number(b)) || 0;
    table.tBodies[0].append(
      ...(headers[column] ? rows.toSorted(holdsNumbers(column) ? byNumber : byText) : rows),
    );
    headers.forEach(
      (header, n) => (header.ariaSort = n !== column ? null : sign > 0 ? "ascending" : "descending"),
    );
  }

  headers.forEach((header, column) => {
    const button = make("button", { type: "button" }, [...header.childNodes]);
    header.append(button);
    button.addEventListener("click", () => {
      const descending = header.ariaSort ? header.ariaSort === "ascending" : holdsNumbers(column);
      const order = (descending ? -1 : 1) * (column + 1);
      remember(section.id, { [name]: order });
      sort(order);
    });
  });

  return (choices) => {
    sort(Number(choices[name]));
    if (choices[name]) table.closest("details")?.setAttribute("open", "");
  };
}
