// How the training rows' margins are spread after a round.

import * as calls from "../../api/calls.js";
import { send } from "../../api/http.js";
import { lineChart } from "../../charts/lines.js";
import { wholePercent } from "../../charts/plot.js";
import { fill, h } from "../../ui/dom.js";
import { number, percent } from "../../ui/format.js";
import { card } from "../../ui/layout.js";
import { following } from "../../ui/states.js";
import { SAMPLE_SIZE } from "./training-data.js";

export function marginsCard(model, position) {
  const call = (t) => calls.margins(model.id, t, { size: SAMPLE_SIZE });
  const chart = lineChart({
    items: [],
    x: { label: "Margin", of: ([edge]) => edge, range: [-1, 1] },
    y: { label: "Rows at or below", tick: wholePercent, format: percent, range: [0, 1] },
    series: [{ label: "Rows", of: ([, share]) => share, tone: "series-2", isFilled: true }],
    height: 190,
  });
  const caption = chart.appendChild(h("figcaption"));
  const place = h("div");
  const show = following(place, async (t) => {
    const { edges, cumulative, share_negative, min, mean } = await send(call(t));
    chart.show(edges.map((edge, at) => [edge, cumulative[at]]));
    chart.mark(0);
    fill(
      caption,
      model.n_rows > SAMPLE_SIZE && `Of a sample of ${number(SAMPLE_SIZE)} rows: `,
      `${percent(share_negative)} are below zero. The least is ${number(min)}, `,
      `and the mean ${number(mean)}.`,
    );
    return chart;
  });
  const note = "By how much the vote favours each row's true class. Below zero, it is wrong.";
  return {
    element: card({ heading: "Margins", note, calls: () => call(position()) }, place),
    show,
  };
}
