cmakedir = $(libdir)/cmake/Tenon
completiondir = $(datadir)/bash-completion/completions
pkgconfigdir = $(libdir)/pkgconfig

dist_cmake_DATA = packaging/TenonAddModel.cmake packaging/TenonCpu.cmake
dist_completion_DATA = packaging/completion/tenon
cmake_DATA = packaging/TenonConfig.cmake packaging/TenonConfigVersion.cmake
pkgconfig_DATA = packaging/tenon.pc
CLEANFILES += $(cmake_DATA) $(pkgconfig_DATA)
EXTRA_DIST += packaging/TenonConfig.cmake.in packaging/TenonConfigVersion.cmake.in packaging/tenon.pc.in

# Always remade, since `make install prefix=...` changes the folders without changing any file.
$(cmake_DATA) $(pkgconfig_DATA): FORCE
	@$(MKDIR_P) packaging && sed -e 's|[@]VERSION@|$(VERSION)|' -e 's|[@]bindir@|$(bindir)|' \
		-e 's|[@]libdir@|$(libdir)|' -e 's|[@]includedir@|$(includedir)|' $(srcdir)/$@.in >$@.tmp && \
		if cmp -s $@.tmp $@; then rm $@.tmp; else mv $@.tmp $@; fi
FORCE:

# What firmware's build systems read. The folder stands alone, so that a project can keep a copy of it.
zephyrdir = $(pkgdatadir)/zephyr
espidfdir = $(pkgdatadir)/esp-idf/tenon
platformiodir = $(pkgdatadir)/platformio
dist_pkgdata_DATA = packaging/Tenon.cmake $(dist_cmake_DATA)
dist_zephyr_DATA = packaging/zephyr/CMakeLists.txt packaging/zephyr/Kconfig packaging/zephyr/module.yml
dist_espidf_DATA = packaging/esp-idf/tenon/CMakeLists.txt packaging/esp-idf/tenon/Kconfig \
	packaging/esp-idf/tenon/project_include.cmake
dist_platformio_DATA = packaging/platformio/library.json packaging/platformio/compile_models.py
EXTRA_DIST += zephyr/module.yml

EXTRA_DIST += packaging/deb.sh packaging/wheel_hook.py
.PHONY: deb
deb: all
	@MAKE='$(MAKE)' $(SHELL) $(srcdir)/packaging/deb.sh '$(VERSION)' '$(abs_srcdir)'

if CAN_RUN_TENON
man1_MANS = packaging/tenon.1
CLEANFILES += packaging/tenon.1
packaging/tenon.1: tenon$(EXEEXT)
	$(AM_V_GEN)$(MKDIR_P) packaging && ./tenon$(EXEEXT) --manual-page >$@.tmp && mv $@.tmp $@
endif
