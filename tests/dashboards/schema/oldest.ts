import type { Dashboard } from "./node_modules/oldest-schema/dist/esm/raw/dashboard/x/dashboard_types.gen";
import type * as stat from "./node_modules/oldest-schema/dist/esm/raw/composable/stat/panelcfg/x/StatPanelCfg_types.gen";
import type * as table from "./node_modules/oldest-schema/dist/esm/raw/composable/table/panelcfg/x/TablePanelCfg_types.gen";
import type * as timeline from "./node_modules/oldest-schema/dist/esm/raw/composable/statetimeline/panelcfg/x/StateTimelinePanelCfg_types.gen";
import type * as timeseries from "./node_modules/oldest-schema/dist/esm/raw/composable/timeseries/panelcfg/x/TimeSeriesPanelCfg_types.gen";

export interface Types {
  dashboard: Dashboard;
  stat: { options?: stat.Options };
  table: { options?: table.Options; custom?: table.FieldConfig };
  timeseries: { options?: timeseries.Options; custom?: timeseries.FieldConfig };
  "state-timeline": { options?: timeline.Options; custom?: timeline.FieldConfig };
}
