install_subdir('../include/cgperf', install_dir: get_option('includedir'))

# -z now: no symbol is looked up inside a measured region.
# -z nodelete: threads that used regions call into the library when they end.
shared_library('cgperf', link_whole: core, dependencies: library_deps,
               version: meson.project_version(), soversion: 0, install: true,
               link_depends: 'libcgperf.map',
               link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'libcgperf.map',
                           '-Wl,-z,now', '-Wl,-z,nodelete'])

# An archive ignores visibility, and names such as map_get would collide with the program's own.
# Linked into one object first, all but the public ones can be made local.
whole = custom_target(input: core, output: 'whole.o',
                      command: [cc.cmd_array(), '-r', '-nostdlib', '-Wl,--force-group-allocation',
                                '-Wl,--whole-archive', '@INPUT@', '-o', '@OUTPUT@'])
public = custom_target(input: whole, output: 'cgperf.o',
                       command: [find_program('objcopy'), '--localize-hidden', '--wildcard',
                                 '--keep-global-symbol=cgperf_*', '@INPUT@', '@OUTPUT@'])
custom_target(input: public, output: 'libcgperf.a', install: true, install_dir: get_option('libdir'),
              command: [find_program('ar'), 'rcsD', '@OUTPUT@', '@INPUT@'])

# Libs.private and not Requires.private, which would make every user install those -dev packages.
import('pkgconfig').generate(
  name: 'cgperf', description: 'Performance counters for code regions, threads and containers',
  libraries: ['-L${libdir}', '-lcgperf'],
  libraries_private: ['-lbpf', '-lelf', '-lz', '-ljson-c', '-lsmartcols', '-lpfm', '-lm', '-pthread'])
