const LABEL_PIXELS = 50;

/** A uPlot axis with a line every stepSeconds at any width, and as many labels as fit. */
export function timeAxis(stepSeconds) {
  return {
    size: 24,
    gap: 0,
    space: 1,
    incrs: [stepSeconds],
    values(_, ticks, __, stepPixels) {
      const labelSeconds = stepSeconds * Math.ceil(LABEL_PIXELS / stepPixels);
      return ticks.map((tick) => (tick % labelSeconds === 0 ? `${tick} s` : null));
    },
  };
}
