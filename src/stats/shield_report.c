#include "config.h"

#include "stats/shield_report.h"

#include "base/clock.h"

uint64_t shield_total(const uint64_t by_rank[RANKS])
{
    uint64_t total = 0;

    for (size_t rank = 0; rank < RANKS; rank++)
        total += by_rank[rank];
    return total;
}

int64_t shield_percent(const struct shield *shield, int64_t demand)
{
    return demand * 100 / (shield->capacity.slots * ONE_SLOT);
}

static bool is_busier(const struct page_class *a, const struct page_class *b)
{
    if (a->flooded != b->flooded && a->demand > 0 && b->demand > 0)
        return a->flooded;
    return a->demand != b->demand ? a->demand > b->demand
                                  : a->served + a->refused > b->served + b->refused;
}

size_t shield_busiest_classes(const struct shield *shield, const struct page_class **classes,
                              size_t most)
{
    const struct page_class *items = shield->classes.items;
    size_t count = 0;

    for (const struct page_class *cls = items; cls < items + shield->classes.used; cls++) {
        if (cls->id == 0 || (cls->served + cls->refused == 0 && cls->requests == 0))
            continue;
        size_t at = count;
        count = min_size(count + 1, most);
        for (; at > 0 && is_busier(cls, classes[at - 1]); at--)
            if (at < most)
                classes[at] = classes[at - 1];
        if (at < most)
            classes[at] = cls;
    }
    return count;
}

void shields_write_json(const struct shield_row *rows, size_t count, struct json *json)
{
    json_open(json, "shields", '[');
    for (size_t i = 0; i < count; i++) {
        const struct shield *shield = rows[i].shield;
        json_open(json, NULL, '{');
        json_text(json, "name", rows[i].conf->name);
        json_text(json, "mode", shield->watch ? "watch" : "enforce");
        json_text(json, "state", shield->overloaded ? "overloaded" : "calm");
        json_number(json, "since_s", (clock_steady_us() - shield->changed_us) / SECOND_US);
        json_number(json, "slots", shield->capacity.slots);
        json_number(json, "demand_percent", shield_percent(shield, shield->demand));
        json_number(json, "running", shield->running);
        json_number(json, "waiting", shield->waiting);
        json_number(json, "overloads", (int64_t)shield->overloads);
        json_number(json, "served", (int64_t)shield_total(shield->served));
        json_number(json, "refused", (int64_t)shield_total(shield->refused));
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_ranks(const struct shield_row *row, struct json *json)
{
    for (size_t rank = RANKS; rank-- > 0;) {
        json_open(json, NULL, '{');
        json_text(json, "shield", row->conf->name);
        json_text(json, "rank", rank_names[rank]);
        json_number(json, "served", (int64_t)row->shield->served[rank]);
        json_number(json, "refused", (int64_t)row->shield->refused[rank]);
        json_close(json, '}');
    }
}

static void write_classes(const struct shield_row *row, struct json *json)
{
    const struct page_class *classes[SHIELD_CLASSES_SHOWN];
    const size_t count = shield_busiest_classes(row->shield, classes, COUNT_OF(classes));
    char name[CLASS_NAME_SIZE];

    for (size_t i = 0; i < count; i++) {
        json_open(json, NULL, '{');
        json_text(json, "shield", row->conf->name);
        json_text(json, "state", class_state(classes[i]));
        json_number(json, "cost_ms", divide_up(class_cost_us(classes[i]), 1000));
        json_number(json, "demand_percent", shield_percent(row->shield, classes[i]->demand));
        json_number(json, "served", (int64_t)classes[i]->served);
        json_number(json, "refused", (int64_t)classes[i]->refused);
        json_text(json, "class", class_name(classes[i], name));
        json_close(json, '}');
    }
}

void shields_write_details(const struct shield_row *rows, size_t count, struct json *json)
{
    json_open(json, "shield_ranks", '[');
    for (size_t i = 0; i < count; i++)
        write_ranks(&rows[i], json);
    json_close(json, ']');
    json_open(json, "shield_classes", '[');
    for (size_t i = 0; i < count; i++)
        write_classes(&rows[i], json);
    json_close(json, ']');
}
