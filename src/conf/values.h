/* values.h: the parsers that the option table names. Each reads `setting->value` into
 * `setting->field`, or reports what is wrong with it. */
#ifndef STINTD_CONF_VALUES_H
#define STINTD_CONF_VALUES_H

#include <stdbool.h>

struct setting;

/* values.c: single values */
void parse_text(struct setting *setting);
void parse_number(struct setting *setting);
void parse_size(struct setting *setting);
void parse_duration(struct setting *setting);
void parse_word(struct setting *setting);
void parse_file(struct setting *setting);
void parse_file_mode(struct setting *setting);
void parse_log(struct setting *setting);
void parse_user(struct setting *setting);
void parse_group(struct setting *setting);
void parse_control(struct setting *setting);
void parse_endpoint(struct setting *setting);
void parse_redis_server(struct setting *setting);
void parse_sentinels(struct setting *setting);
void parse_cluster(struct setting *setting);
void parse_switch(struct setting *setting);
void parse_secret(struct setting *setting);
void parse_visitor(struct setting *setting);
void parse_builtin(struct setting *setting);
void parse_prefix(struct setting *setting);
void parse_mount(struct setting *setting);

/* sections.c */
void parse_include(struct setting *setting);

/* values_file.c: values that name other files to read */
void parse_networks(struct setting *setting);
void parse_page(struct setting *setting);

/* values_request.c: lists that describe requests */
void parse_paths(struct setting *setting);
void parse_hosts(struct setting *setting);
void parse_methods(struct setting *setting);
void parse_params(struct setting *setting);
void parse_headers(struct setting *setting);
void parse_vars(struct setting *setting);
void parse_bodies(struct setting *setting);
void parse_cookie_names(struct setting *setting);
void parse_plans(struct setting *setting);
void parse_matches(struct setting *setting);
void parse_origins(struct setting *setting);
void parse_env(struct setting *setting);
void parse_header_name(struct setting *setting);
/* These three return NULL or false after reporting an error. */
const char *header_variable(struct setting *setting, const char *header);
const struct match *find_match(struct setting *setting, const char *name);
bool plan_name_valid(struct setting *setting, const char *name);

/* values_limit.c: who is counted, and how much is allowed */
void parse_per(struct setting *setting);
void parse_key_sources(struct setting *setting);
void parse_rates(struct setting *setting);
void parse_burst(struct setting *setting);
void parse_plan_running(struct setting *setting);
void parse_warn(struct setting *setting);
void parse_count(struct setting *setting);
void parse_cost(struct setting *setting);

/* values_keys.c */
void parse_key_store(struct setting *setting);
void parse_usage(struct setting *setting);
void parse_key_file(struct setting *setting);
void parse_key_state(struct setting *setting);
void parse_answer_header(struct setting *setting);

#endif
