install_subdir('../include/cgperf', install_dir: get_option('includedir'))
