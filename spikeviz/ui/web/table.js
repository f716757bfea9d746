export function render({ model }) {
  const table = document.createElement("table");
  const draw = () => {
    table.replaceChildren();
    for (const [i, cells] of model.rows.entries()) {
      const row = table.insertRow();
      if (model.clickable && i) {
        Object.assign(row, { tabIndex: 0, className: i - 1 === model.selected ? "clickable selected" : "clickable" });
        row.onclick = () => model.send_msg(i - 1);
        row.onkeydown = (event) => event.key === "Enter" && row.click();
      }
      for (const text of cells) row.insertCell().textContent = text;
    }
  };
  model.on("rows", draw);
  model.on("selected", draw);
  draw();
  return table;
}
