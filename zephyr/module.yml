# Makes this tree a Zephyr module, for a west manifest. The installed module is packaging/zephyr.
name: tenon
build:
  cmake: packaging/zephyr
  kconfig: packaging/zephyr/Kconfig
