export function render({ model }) {
  const table = document.createElement("table");
  const draw = () => {
    table.replaceChildren();
    for (const cells of model.rows) {
      const row = table.insertRow();
      for (const text of cells) row.insertCell().textContent = text;
    }
  };
  model.on("rows", draw);
  draw();
  return table;
}
