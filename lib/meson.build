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
  libraries_private: ['-lbpf', '-lelf', '-lz', '-ljson-c', '-lsmartcols', '-lm', '-pthread'])

# Each call's name leads to the manual page that describes it.
calls_of_page = {
  'cgperf_meter': ['cgperf_meter_open', 'cgperf_meter_close', 'cgperf_meter_read',
    'cgperf_meter_value', 'cgperf_meter_get', 'cgperf_meter_overhead', 'cgperf_meter_event',
    'cgperf_meter_note'],
  'cgperf_region': ['cgperf_regions_open', 'cgperf_regions_close', 'cgperf_region_begin',
    'cgperf_region_end', 'cgperf_region_get', 'cgperf_regions_report', 'cgperf_regions_note'],
  'cgperf_monitor': ['cgperf_monitor_open', 'cgperf_monitor_close', 'cgperf_monitor_add',
    'cgperf_monitor_remove', 'cgperf_monitor_start', 'cgperf_monitor_fd', 'cgperf_monitor_process',
    'cgperf_monitor_read', 'cgperf_monitor_note', 'cgperf_monitor_engine'],
  'cgperf_frame': ['cgperf_frame_rows', 'cgperf_frame_columns', 'cgperf_frame_time',
    'cgperf_frame_seconds', 'cgperf_frame_get'],
  'libcgperf': ['cgperf_last_error', 'cgperf_status_name', 'cgperf_version'],
}
foreach page, calls : calls_of_page
  foreach call : calls
    install_symlink(call + '.3', pointing_to: page + '.3',
                    install_dir: get_option('mandir') / 'man3')
  endforeach
endforeach
