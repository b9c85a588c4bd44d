// Shows one frame of one run. Python computed them all: there is no EM in here.
((root) => {
  const find = (selector) => root.querySelector(selector);
  const runs = JSON.parse(find(":scope > [type='application/json']").textContent);
  const [ground, cut] = root.querySelectorAll(".chart");
  const [choice, slider] = [find("select"), find("input")];
  const [back, step, play] = root.querySelectorAll("button");
  let timer = null;

  function show(frame) {
    const run = runs[choice.selectedIndex];
    const last = run.said.length - 1;
    slider.max = last;
    slider.value = frame;
    // Not `disabled`, which would take the keyboard's focus away.
    back.ariaDisabled = frame === 0;
    step.ariaDisabled = frame === last;
    if (frame === last) pause();
    find("[role=status]").textContent = run.said[frame];
    fillTables(run, frame);
    fitWide(root);
    drawCharts(run, frame);
  }

  function fillTables(run, frame) {
    const body = find(".steps tbody");
    body.replaceChildren();
    run.table.slice(0, frame + 1).forEach((line, place) => {
      const row = body.insertRow();
      row.className = place === frame ? "now" : "";
      for (const text of line.split(" ")) row.insertCell().textContent = text;
    });
    const thousandths = run.shares[frame].flat();
    root.querySelectorAll(".shares td").forEach((cell, place) => {
      cell.textContent = (thousandths[place] / 1000).toFixed(3);
      cell.style.setProperty("--share", `${thousandths[place] / 10}%`);
    });
  }

  function drawCharts(run, frame) {
    const [x, y] = run.track.map((values) => [values.slice(0, frame + 1), [values[frame]]]);
    Plotly.restyle(ground, { x, y }, [2, 3]);
    const gain = Number(run.gains[frame]);
    const curves = run.curves.map((curve) => curve[frame].map((value) => value && value * gain));
    const top = Math.max(...curves[0], gain) || 1;
    Plotly.update(
      cut,
      { y: [...curves, gain ? [0, gain] : []] },
      { "yaxis.range": [-0.6 * top, 1.15 * top], "yaxis.visible": gain > 0 },
    );
  }

  function pause() {
    clearInterval(timer);
    timer = null;
    play.textContent = "Play";
  }

  function go(frame) {
    pause();
    show(Math.max(0, Math.min(frame, slider.max)));
  }

  function begin() {
    choice.onchange = () => go(0);
    slider.oninput = () => go(slider.valueAsNumber);
    back.onclick = () => go(slider.valueAsNumber - 1);
    step.onclick = () => go(slider.valueAsNumber + 1);
    play.onclick = () => {
      if (timer) return pause();
      if (slider.value === slider.max) show(0);
      play.textContent = "Pause";
      timer = setInterval(() => show(slider.valueAsNumber + 1), 600);
    };
    ground.on("plotly_click", ({ points }) => {
      const [{ curveNumber, pointIndex }] = points;
      if (curveNumber !== 1 || pointIndex === choice.selectedIndex) return;  // not another ring
      choice.selectedIndex = pointIndex;
      go(0);
    });
    show(0);
  }

  // The charts can be drawn only once the library has loaded and the explorer has a width.
  const waiting = new ResizeObserver(() => {
    if (!ground.clientWidth) return;
    waiting.disconnect();
    [ground, cut].forEach(fitChart);
    Plotly.restyle(cut, { "line.shape": "spline" }, [0, 1]);
    begin();
  });
  addEventListener("DOMContentLoaded", () => waiting.observe(ground));
})(document.currentScript.parentElement);
