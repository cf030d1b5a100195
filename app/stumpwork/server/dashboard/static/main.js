// The page's addresses, and its start.

import { onKeyNeeded } from "./api/http.js";
import { startRouter } from "./router.js";
import { askForKey, keyButton } from "./ui/key.js";
import { themeButton } from "./ui/theme.js";
import { aliasesView } from "./views/aliases.js";
import { compareView } from "./views/compare.js";
import { datasetView } from "./views/dataset/page.js";
import { datasetsView } from "./views/datasets.js";
import { homeView } from "./views/home.js";
import { jobView } from "./views/job/page.js";
import { jobsView } from "./views/jobs.js";
import { modelView } from "./views/model/page.js";
import { modelsView } from "./views/models.js";

onKeyNeeded(askForKey);
document.querySelector("#tools").append(keyButton(), themeButton());

startRouter([
  [/^\/$/, homeView],
  [/^\/datasets$/, datasetsView],
  [/^\/datasets\/([\w.-]+)$/, datasetView],
  [/^\/jobs$/, jobsView],
  [/^\/jobs\/([\w.-]+)$/, jobView],
  [/^\/models$/, modelsView],
  [/^\/models\/compare$/, compareView],
  [/^\/models\/([\w.-]+)(?:\/(\w+))?$/, modelView],
  [/^\/aliases$/, aliasesView],
]);
