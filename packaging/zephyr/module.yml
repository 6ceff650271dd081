name: tenon
build:
  cmake: zephyr
  kconfig: zephyr/Kconfig
