// Other tools' formats that the providers read too.
export { type ChartMetadata, chartMetadata, listedIn, unpackChart, type WantedChart, wantedCharts } from './chart.js';
export { formatItemId, INVENTORY_ANNOTATION, type ItemId, parseItemId } from './kustomize-id.js';
