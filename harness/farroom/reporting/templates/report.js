// Numbers sort largest first and text from A to Z. Empty cells stay last either way.
for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const table = heading.closest("table");
    const numeric = heading.classList.contains("number");
    const order = heading.getAttribute("aria-sort");
    const descending = order ? order === "ascending" : numeric;
    for (const other of table.querySelectorAll("th")) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const key = (row) => {
      const cell = row.cells[heading.cellIndex];
      return (numeric ? cell.dataset.value : cell.textContent) || "";
    };
    const rows = [...table.tBodies[0].rows].sort((first, second) => {
      const [a, b] = [key(first), key(second)];
      if (!a || !b) return !a - !b;
      const difference = numeric ? a - b : a.localeCompare(b, "en", { numeric: true });
      return descending ? -difference : difference;
    });
    table.tBodies[0].append(...rows);
  });
}

for (const link of document.querySelectorAll("table.tasks a")) {
  link.addEventListener("click", () => (document.querySelector(link.hash).open = true));
}

document.getElementById("expand").addEventListener("click", () => {
  const tasks = [...document.querySelectorAll("details.task")];
  const open = tasks.some((task) => !task.open);
  for (const task of tasks) task.open = open;
});
