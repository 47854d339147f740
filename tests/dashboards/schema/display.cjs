// Reads [{panel, frame}] as JSON, and prints what each panel would show. Transformations, overrides, units, colours,
// tiles and links are computed by Grafana's own library. Drawing is not.
const grafana = require("@grafana/data");
const { lastValueFrom } = require("rxjs");

globalThis.window = { location: { origin: "https://grafana.example.org" } };
globalThis.navigator ??= { languages: ["en"] };
const theme = grafana.createTheme();
const timeZone = "utc";
grafana.standardTransformersRegistry.setInit(() =>
  [...new Map(Object.values(grafana.standardTransformers).map((each) => [each.id, each])).values()].map((each) => ({
    id: each.id, name: each.name, transformation: () => each,
  })),
);

// The editors that register the options are in Grafana's application, and not in its library.
const option = (id) => ({
  id, name: id, path: id.replace("custom.", ""), isCustom: id.startsWith("custom."), process: (value) => value, shouldApply: () => true,
});
const plain = ["noValue", "links", "color", "thresholds", "unit", "decimals", "mappings", "custom.width", "custom.hideFrom.viz"];
const fieldConfigRegistry = new grafana.FieldConfigOptionsRegistry(() => [
  ...plain.map(option),
  { ...option("displayName"), process: grafana.displayNameOverrideProcessor, settings: { expandTemplateVars: true } },
]);

// Only the variables that come from the data. The dashboard's own are left as they are.
function replaceVariables(text, scope) {
  const { frame, field, rowIndex } = scope?.__dataContext?.value ?? {};
  return text.replace(/\$\{__(data\.fields|field)\W([^:}\]]+)\]?(?::(\w+))?\}/g, (whole, source, path, format) => {
    if (source !== "field" && rowIndex === undefined) return whole;
    const value = source === "field"
      ? path.split(".").reduce((part, key) => part?.[key], field)
      : grafana.getFieldDisplayValuesProxy({ frame, rowIndex, timeZone })[path];
    return format === "percentencode" ? encodeURIComponent(value) : String(value);
  });
}

const shown = (value, links) => ({
  text: grafana.formattedValueToString(value), colour: value.color, links: links.map((link) => link.href),
});

async function display({ panel, frame }) {
  const { fieldConfig } = panel;
  const transformed = await lastValueFrom(grafana.transformDataFrame(panel.transformations, [grafana.createDataFrame(frame)]));
  const data = grafana.applyFieldOverrides({ data: transformed, fieldConfig, fieldConfigRegistry, replaceVariables, theme, timeZone });
  if (panel.type === "stat") {
    const { reduceOptions } = panel.options;
    const tiles = grafana.getFieldDisplayValues({ data, fieldConfig, reduceOptions, replaceVariables, theme, timeZone });
    return { tiles: tiles.map((tile) => ({ title: tile.display.title, ...shown(tile.display, tile.getLinks?.() ?? []) })) };
  }
  if (panel.type === "state-timeline" && data.some((each) => !each.fields.length)) return { message: "Data does not have a time field" };
  if (data.every((each) => !each.length)) return { message: fieldConfig.defaults.noValue };
  const fields = data[0].fields.filter((field) => !field.config.custom?.hideFrom?.viz && (panel.type === "table" || field.type === "number"));
  if (!fields.length) return { message: "Data is missing a number field" };
  return {
    fields: fields.map((field) => ({
      name: grafana.getFieldDisplayName(field, data[0], data),
      width: field.config.custom?.width,
      colour: grafana.getFieldSeriesColor(field, theme).color,
      cells: field.values.map((value, at) => shown(field.display(value), panel.type === "table" || !at ? field.getLinks({ valueRowIndex: at }) : [])),
    })),
  };
}

Promise.all(JSON.parse(require("node:fs").readFileSync(0, "utf8")).map(display)).then((all) => console.log(JSON.stringify(all)));
