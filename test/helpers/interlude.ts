/** Makes an `observe` for providers, by which a test can act in the middle of the next plan. */
export function createInterlude() {
  let next;
  return {
    duringPlanning(act) {
      next = act;
    },
    observing: (state) => async (things) => {
      const act = next;
      next = undefined;
      await act?.();
      return things.map(() => ({ state }));
    },
  };
}
