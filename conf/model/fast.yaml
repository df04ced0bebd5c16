_target_: ${preset.strong.network}
width: ${preset.strong.width}
grid: ${preset.strong.grid}
dimensions: 32
